//! Batches of rows, as matrices or as a table's columns.

use ffnn::{Column, ColumnKind, Model, Session};
use ort::value::PrimitiveTensorElementType;
use tract_onnx::prelude::Datum;

type RawRun<T> = unsafe extern "C" fn(
    *mut ffnn::sys::ffnn_session,
    *const T,
    usize,
    usize,
    *mut f32,
    usize,
) -> ffnn::sys::ffnn_status;

/// A type of input, with the calls that take it.
pub trait Number: Datum + PrimitiveTensorElementType + Copy {
    const RUN: fn(&mut Session, &[Self], &mut [f32]) -> ffnn::Result<()>;
    const RAW_RUN: RawRun<Self>;
    fn read(bytes: &[u8]) -> Self;
}

impl Number for f32 {
    const RUN: fn(&mut Session, &[Self], &mut [f32]) -> ffnn::Result<()> = Session::run;
    const RAW_RUN: RawRun<Self> = ffnn::sys::ffnn_run_strided;
    fn read(bytes: &[u8]) -> Self {
        Self::from_le_bytes(bytes.try_into().unwrap())
    }
}

impl Number for i64 {
    const RUN: fn(&mut Session, &[Self], &mut [f32]) -> ffnn::Result<()> = Session::run_i64;
    const RAW_RUN: RawRun<Self> = ffnn::sys::ffnn_run_int64;
    fn read(bytes: &[u8]) -> Self {
        Self::from_le_bytes(bytes.try_into().unwrap())
    }
}

/// The rows are reused if they are too few.
pub fn read_batches<T: Number>(bytes: &[u8], rows: usize, width: usize) -> Vec<Vec<T>> {
    let numbers = bytes.chunks_exact(size_of::<T>());
    let count = (numbers.len() / width / rows).clamp(2, 256);
    let mut numbers = numbers.map(T::read).cycle();
    (0..count)
        .map(|_| numbers.by_ref().take(rows * width).collect())
        .collect()
}

/// A matrix for each of the model's inputs.
pub fn by_port<T: Copy>(model: &Model, batch: &[T]) -> Vec<Vec<T>> {
    let rows = || batch.chunks(model.input_width());
    let matrix = |port: ffnn::Port| {
        rows()
            .flat_map(|row| row[port.columns.clone()].to_vec())
            .collect()
    };
    model.inputs().into_iter().map(matrix).collect()
}

/// One column of a table. Text is there in the form that each side takes.
pub enum Cells {
    Numbers(Vec<f32>),
    Texts(Vec<Option<&'static str>>, Vec<&'static str>),
}

impl Cells {
    pub fn column(&self) -> Column<'_> {
        match self {
            Self::Numbers(numbers) => Column::F32(numbers),
            Self::Texts(texts, _) => Column::Text(texts),
        }
    }
}

/// In a text column, the batch holds a position among that column's `categories`.
pub fn table_of(model: &Model, categories: &'static [Vec<String>], batch: &[f32]) -> Vec<Cells> {
    let kinds = model.column_kinds();
    let cells = |(column, numbers): (usize, Vec<f32>)| {
        if kinds[column] != ColumnKind::Text {
            return Cells::Numbers(numbers);
        }
        let known = |position: &f32| categories[column].get(*position as usize);
        let texts = numbers
            .iter()
            .map(|position| known(position).map_or("in no category", String::as_str));
        Cells::Texts(texts.clone().map(Some).collect(), texts.collect())
    };
    by_port(model, batch)
        .into_iter()
        .enumerate()
        .map(cells)
        .collect()
}
