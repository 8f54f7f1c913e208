//! tract, and ONNX Runtime through the `ort` crate. Each is optimised for the row count.

use std::hint::black_box;

use ffnn::Model;
use ort::session::{OutputSelector, RunOptions, Session, SessionInputValue};
use ort::value::{DynValueTypeMarker, Tensor as OrtTensor, TensorElementType, TensorRef};
use tract_linalg::multithread::{multithread_tract_scope, Executor};
use tract_onnx::prelude::*;
use tract_onnx::tract_hir::internal::bail;

use crate::inputs::{by_port, Cells, Number};
use crate::race::Contestant;

/// What every contestant is set to do.
pub struct Course<'a> {
    pub model: &'a Model,
    pub peer_path: &'a str,
    pub rows: usize,
    pub threads: u16,
    pub tolerance: f32,
    /// ffnn's scores for the first batch.
    pub expected: Vec<f32>,
}

impl Course<'_> {
    /// `outputs` are the peer's matrices of floats.
    fn check(&self, peer: &str, outputs: &[&[f32]]) {
        let row = |row: usize| {
            let parts = outputs
                .iter()
                .map(move |output| output.chunks(output.len() / self.rows).nth(row));
            parts.flatten().flatten()
        };
        let theirs: Vec<&f32> = (0..self.rows).flat_map(row).collect();
        let agrees = |(a, b): (&f32, &f32)| (a - b).abs() <= self.tolerance * (1.0 + b.abs());
        assert!(
            theirs.len() == self.expected.len() && self.expected.iter().zip(theirs).all(agrees),
            "{peer} disagrees"
        );
    }
}

/// With its state and input tensors made once.
pub fn tract<T: Number>(
    course: &Course,
    batches: &[Vec<T>],
    threads: u16,
) -> TractResult<Contestant<'static>> {
    let graph = tract_onnx::onnx()
        .model_for_path(course.peer_path)?
        .into_typed()?;
    let sizes = [(graph.symbols.sym("batch"), TDim::from(course.rows))];
    let graph = graph.set_symbols(&sizes.into())?;

    let mut inputs = vec![TVec::<TValue>::new(); batches.len()];
    for (tensors, batch) in inputs.iter_mut().zip(batches) {
        for (index, numbers) in by_port(course.model, batch).iter().enumerate() {
            let fact = graph.input_fact(index)?;
            let Some(shape) = fact.shape.as_concrete() else {
                bail!("input {index} has a dimension other than \"batch\"");
            };
            let tensor = Tensor::from_shape(shape, numbers)?;
            let tensor = tensor.cast_to_dt(fact.datum_type)?.into_owned();
            tensors.push(tensor.into_arc_tensor().into_tvalue());
        }
    }
    let mut state = graph.into_optimized()?.into_runnable()?.spawn()?;

    let outputs = state.run(inputs[0].clone())?;
    let floats = outputs
        .into_iter()
        .flat_map(|output| output.into_tensor().into_plain_array::<f32>());
    let floats: Vec<Vec<f32>> = floats.map(|array| array.into_iter().collect()).collect();
    course.check(
        "tract",
        &floats.iter().map(Vec::as_slice).collect::<Vec<_>>(),
    );

    let executor = match threads {
        1 => Executor::SingleThread,
        _ => Executor::multithread(threads.into()),
    };
    Ok(Box::new(move |batch| {
        let score = || state.run(inputs[batch].clone()).unwrap();
        black_box(multithread_tract_scope(executor.clone(), score));
    }))
}

type Feed<'a> = Vec<SessionInputValue<'a>>;

/// A session for each setting that could be ONNX Runtime's best, with its name.
fn sessions(course: &Course) -> ort::Result<Vec<(String, Session)>> {
    let environment = ort::init().with_telemetry(false).build()?;
    let threads = course.threads;
    let mut settings = vec![("onnxruntime".to_string(), 1, true)];
    if threads > 1 {
        settings.push((format!("onnxruntime:{threads}"), threads, true));
        settings.push((format!("onnxruntime:{threads}:sleep"), threads, false));
    }
    let open = |(name, threads, spins): (String, u16, bool)| {
        let session = Session::builder(&environment)?
            .with_intra_threads(threads.into())?
            .with_intra_op_spinning(spins)?
            .with_dimension_override("batch", course.rows as i64)?
            .commit_from_file(course.peer_path)?;
        Ok((name, session))
    };
    settings.into_iter().map(open).collect()
}

/// Returns the outputs, for later runs to write over.
fn check_onnxruntime(
    course: &Course,
    session: &mut Session,
    feed: &Feed,
) -> ort::Result<OutputSelector> {
    let outputs = session.run(feed.as_slice())?;
    let values: Vec<_> = outputs.values().collect();
    let floats = values
        .iter()
        .flat_map(|value| value.try_extract_tensor::<f32>());
    course.check(
        "ONNX Runtime",
        &floats.map(|(_, numbers)| numbers).collect::<Vec<_>>(),
    );
    drop(values);
    let reuse =
        |all: OutputSelector, (name, value)| all.preallocate::<DynValueTypeMarker>(name, value);
    Ok(outputs.into_iter().fold(OutputSelector::default(), reuse))
}

fn feed_of<T: Number>(
    course: &Course,
    session: &Session,
    batch: &[T],
) -> TractResult<Feed<'static>> {
    let mut feed = Feed::new();
    for (port, numbers) in session.inputs().iter().zip(by_port(course.model, batch)) {
        let shape = port.dtype().tensor_shape().unwrap().clone();
        let numbers = tensor1(&numbers);
        macro_rules! tensor_of {
            ($type:ty) => {{
                let numbers = numbers
                    .cast_to::<$type>()?
                    .into_owned()
                    .into_plain_array::<$type>()?;
                OrtTensor::from_array((shape, numbers.into_iter().collect::<Vec<_>>()))
                    .unwrap()
                    .into()
            }};
        }
        feed.push(match port.dtype().tensor_type() {
            Some(TensorElementType::Float32) => tensor_of!(f32),
            Some(TensorElementType::Float64) => tensor_of!(f64),
            Some(TensorElementType::Int64) => tensor_of!(i64),
            other => bail!("cannot make a tensor of {other:?}"),
        });
    }
    Ok(feed)
}

/// With its input and output tensors made once.
pub fn onnxruntime<T: Number>(
    course: &Course,
    batches: &[Vec<T>],
) -> TractResult<Vec<(String, Contestant<'static>)>> {
    let mut contestants: Vec<(String, Contestant)> = Vec::new();
    for (name, mut session) in sessions(course).unwrap() {
        let feeds = batches.iter().map(|batch| feed_of(course, &session, batch));
        let feeds = feeds.collect::<TractResult<Vec<_>>>()?;
        let outputs = check_onnxruntime(course, &mut session, &feeds[0]).unwrap();
        let options = RunOptions::new().unwrap().with_outputs(outputs);
        let score = move |batch: usize| {
            black_box(
                session
                    .run_with_options(feeds[batch].as_slice(), &options)
                    .unwrap(),
            );
        };
        contestants.push((name, Box::new(score)));
    }
    Ok(contestants)
}

/// From a table's columns, as ffnn starts from them too. Numbers stay where they are.
pub fn onnxruntime_on_tables<'a>(
    course: &Course,
    tables: &'a [Vec<Cells>],
) -> Vec<(String, Contestant<'a>)> {
    let shape = [course.rows, 1];
    let feed_for = move |batch: usize| -> Feed<'a> {
        let tensor = |cells: &'a Cells| match cells {
            Cells::Numbers(numbers) => TensorRef::from_array_view((shape, numbers.as_slice()))
                .unwrap()
                .into(),
            Cells::Texts(_, texts) => OrtTensor::from_string_array((shape, texts.as_slice()))
                .unwrap()
                .into(),
        };
        tables[batch].iter().map(tensor).collect()
    };
    let enter = |(name, mut session): (String, Session)| -> (String, Contestant<'a>) {
        check_onnxruntime(course, &mut session, &feed_for(0)).unwrap();
        let score = move |batch| drop(black_box(session.run(feed_for(batch).as_slice()).unwrap()));
        (name, Box::new(score))
    };
    sessions(course).unwrap().into_iter().map(enter).collect()
}
