//! Tables, through Apache Arrow's C data interface.

use std::ffi::{c_char, c_void, CString};
use std::{ptr, slice};

use crate::error::{check, check_length};
use crate::ffi::{c_string, text};
use crate::sys::{self, ArrowArray, ArrowSchema};
use crate::{Error, Result, Session};

/// A table's columns, bound to a session. [`Session::bind`] makes one.
#[derive(Debug)]
pub struct Table<'a> {
    handle: *mut sys::ffnn_table,
    session: &'a mut Session,
}

// SAFETY: a table is tied to no thread, and has its session to itself.
unsafe impl Send for Table<'_> {}

impl Table<'_> {
    /// Scores a batch into `scores`. Allocates nothing.
    ///
    /// `is_bad` gets a flag for each row: whether it has a NaN score, an infinite input, or a
    /// missing value that the model does not impute.
    ///
    /// # Safety
    ///
    /// `batch` must be an array of the bound schema, with buffers as long as it implies.
    pub unsafe fn run(
        &mut self,
        batch: &ArrowArray,
        scores: &mut [f32],
        is_bad: Option<&mut [bool]>,
    ) -> Result<()> {
        // The library refuses a negative length.
        let rows = usize::try_from(batch.length).unwrap_or(0);
        check_length("scores", scores.len(), rows, self.session.output_width)?;
        let flags = match is_bad {
            Some(flags) => {
                check_length("is_bad", flags.len(), rows, 1).map(|()| flags.as_mut_ptr())?
            }
            None => ptr::null_mut(),
        };
        check(sys::ffnn_table_run(
            self.handle,
            batch,
            scores.as_mut_ptr(),
            flags.cast(),
        ))
    }

    /// Why a flagged row is bad, by its column and value.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    pub unsafe fn explain_row(&mut self, batch: &ArrowArray, row: usize) -> Result<String> {
        let mut reason = ptr::null();
        check(sys::ffnn_table_explain_row(
            self.handle,
            batch,
            row,
            &mut reason,
            ptr::null_mut(),
        ))?;
        Ok(text(reason))
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { sys::ffnn_table_free(self.handle) }
    }
}

/// One column for [`Session::score_columns`]. NaN and `None` are missing values.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Column<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    I64(&'a [i64]),
    U64(&'a [u64]),
    Text(&'a [Option<&'a str>]),
}

impl Session {
    /// Finds the model's input among an Arrow table's columns, once for any number of batches.
    ///
    /// `positions` gives each input column's index, or just that of a list column which holds the
    /// whole row. Without it, columns are found by name or, if the model has none, taken in order.
    ///
    /// # Safety
    ///
    /// The pointers in `schema` must be valid. It is not released, and is not needed afterwards.
    pub unsafe fn bind(
        &mut self,
        schema: &ArrowSchema,
        positions: Option<&[usize]>,
    ) -> Result<Table<'_>> {
        let (first, count) = positions.map_or((ptr::null(), 0), |all| (all.as_ptr(), all.len()));
        let mut handle = ptr::null_mut();
        check(sys::ffnn_table_bind(
            self.as_mut_ptr(),
            schema,
            first,
            count,
            &mut handle,
        ))?;
        Ok(Table {
            handle,
            session: self,
        })
    }

    /// Scores named columns, found as by [`bind`](Self::bind). The first bad row is an error that
    /// names its column and value.
    ///
    /// ```
    /// use ffnn::Column;
    /// let model = ffnn::Builder::new()?.input(2)?.activation("relu")?.build()?;
    /// let mut session = model.with_columns(&["age", "debt"])?.session()?;
    /// let columns = [("debt", Column::F64(&[-1.5, 2.5])), ("age", Column::I64(&[30, 40]))];
    /// assert_eq!(session.score_columns(&columns)?, [30.0, 0.0, 40.0, 2.5]);
    /// # Ok::<(), ffnn::Error>(())
    /// ```
    pub fn score_columns(&mut self, columns: &[(&str, Column)]) -> Result<Vec<f32>> {
        let laid_out = columns
            .iter()
            .map(|(name, column)| Buffers::new(name, *column));
        let mut laid_out = laid_out.collect::<Result<Vec<_>>>()?;
        let rows = laid_out.first().map_or(0, |first| first.rows);
        if let Some(other) = laid_out.iter().find(|column| column.rows != rows) {
            let (name, length) = (&other.name, other.rows);
            let message = format!("column {name:?} has {length} rows, and the first has {rows}");
            return Err(Error::argument(message));
        }

        let (mut schemas, mut arrays): (Vec<_>, Vec<_>) =
            laid_out.iter_mut().map(Buffers::lend).unzip();
        let mut schemas: Vec<_> = schemas.iter_mut().map(|child| child as *mut _).collect();
        let mut arrays: Vec<_> = arrays.iter_mut().map(|child| child as *mut _).collect();
        let mut no_bitmap = ptr::null();
        let schema = lent_schema(b"+s\0", ptr::null(), &mut schemas);
        let batch = lent_array(rows, slice::from_mut(&mut no_bitmap), &mut arrays);

        let mut scores = vec![0.0; rows.saturating_mul(self.output_width)];
        let mut is_bad = vec![false; rows];
        // SAFETY: the schema and the batch were made together, of buffers that outlive the calls.
        unsafe {
            let mut table = self.bind(&schema, None)?;
            table.run(&batch, &mut scores, Some(&mut is_bad))?;
            if let Some(row) = is_bad.iter().position(|&bad| bad) {
                let reason = table.explain_row(&batch, row)?;
                return Err(Error::argument(format!("row {row}: {reason}")));
            }
        }
        Ok(scores)
    }
}

/// A column as Arrow lays it out. Numbers stay where they are.
struct Buffers {
    name: CString,
    format: &'static [u8],
    rows: usize,
    pointers: Vec<*const c_void>,
    _text: (Vec<u8>, Vec<i64>, String),
}

impl Buffers {
    fn new(name: &str, column: Column) -> Result<Self> {
        fn in_place<T>(numbers: &[T]) -> (usize, Vec<*const c_void>) {
            (numbers.len(), vec![ptr::null(), numbers.as_ptr().cast()])
        }
        let (mut validity, mut offsets, mut bytes) = (Vec::new(), Vec::new(), String::new());
        let (format, (rows, pointers)) = match column {
            Column::F32(numbers) => (b"f\0", in_place(numbers)),
            Column::F64(numbers) => (b"g\0", in_place(numbers)),
            Column::I64(numbers) => (b"l\0", in_place(numbers)),
            Column::U64(numbers) => (b"L\0", in_place(numbers)),
            Column::Text(strings) => {
                validity.resize(strings.len().div_ceil(8), 0);
                offsets.push(0);
                for (row, string) in strings.iter().enumerate() {
                    validity[row / 8] |= u8::from(string.is_some()) << (row % 8);
                    bytes += string.unwrap_or_default();
                    offsets.push(bytes.len() as i64);
                }
                let pointers = vec![
                    validity.as_ptr().cast(),
                    offsets.as_ptr().cast(),
                    bytes.as_ptr().cast(),
                ];
                (b"U\0", (strings.len(), pointers))
            }
        };
        Ok(Self {
            name: c_string(name)?,
            format,
            rows,
            pointers,
            _text: (validity, offsets, bytes),
        })
    }

    fn lend(&mut self) -> (ArrowSchema, ArrowArray) {
        let schema = lent_schema(self.format, self.name.as_ptr(), &mut []);
        (schema, lent_array(self.rows, &mut self.pointers, &mut []))
    }
}

/// A struct without a release function counts as released, though the library never calls it.
extern "C" fn release_nothing<T>(_: *mut T) {}

fn lent_schema(
    format: &[u8],
    name: *const c_char,
    children: &mut [*mut ArrowSchema],
) -> ArrowSchema {
    ArrowSchema {
        format: format.as_ptr().cast(),
        name,
        metadata: ptr::null(),
        flags: 0,
        n_children: children.len() as i64,
        children: children.as_mut_ptr(),
        dictionary: ptr::null_mut(),
        release: Some(release_nothing),
        private_data: ptr::null_mut(),
    }
}

fn lent_array(
    rows: usize,
    buffers: &mut [*const c_void],
    children: &mut [*mut ArrowArray],
) -> ArrowArray {
    ArrowArray {
        length: rows as i64,
        null_count: if buffers[0].is_null() { 0 } else { -1 }, // -1 for not counted
        offset: 0,
        n_buffers: buffers.len() as i64,
        n_children: children.len() as i64,
        buffers: buffers.as_mut_ptr(),
        children: children.as_mut_ptr(),
        dictionary: ptr::null_mut(),
        release: Some(release_nothing),
        private_data: ptr::null_mut(),
    }
}
