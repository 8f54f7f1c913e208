use std::ptr;

use crate::error::{check, check_length, count_rows};
use crate::extensible::MoreOptions;
use crate::{sys, Error, Model, Result};

/// How many threads a session runs on, the caller included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Threads {
    /// This many; 0 stands for 1.
    Count(u16),
    /// The least of the affinity mask, the cgroup quota and `OMP_NUM_THREADS`.
    All,
}

impl Default for Threads {
    fn default() -> Self {
        Self::Count(1)
    }
}

/// How a session may compute its dense layers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Route {
    /// The fastest way for the shape, rows and zeros. A call repeats bit for bit.
    #[default]
    Automatic = sys::FFNN_ROUTE_AUTOMATIC,
    /// Always `cblas_sgemm`.
    Blas = sys::FFNN_ROUTE_BLAS,
    /// A row gets the same bits at any batch size, position and thread count.
    Reproducible = sys::FFNN_ROUTE_REPRODUCIBLE,
}

/// The options of [`Model::session_with`].
///
/// ```
/// use ffnn::{SessionOptions, Threads};
/// # let model = ffnn::Builder::new()?.input(1)?.activation("relu")?.build()?;
/// let options = SessionOptions { threads: Threads::All, ..Default::default() };
/// assert_eq!(model.session_with(options)?.score(&[-1.0, 2.0])?, [0.0, 2.0]);
/// # Ok::<(), ffnn::Error>(())
/// ```
///
/// Later versions add options, so `..Default::default()` is required:
///
/// ```compile_fail
/// use ffnn::{Route, SessionOptions, Threads};
/// SessionOptions { threads: Threads::All, route: Route::Blas, max_tile_rows: 1 };
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SessionOptions {
    /// One by default.
    pub threads: Threads,
    /// Automatic by default.
    pub route: Route,
    /// The most rows that a thread takes through the layers at once; 0, the default, for as many as
    /// is fastest. Scratch memory is in proportion to it. A call may still have any number of rows.
    pub max_tile_rows: u32,
    #[doc(hidden)]
    pub _more: MoreOptions,
}

/// Scratch memory and workers for running a model, which it keeps alive.
///
/// It may move between threads, but serves one at a time:
///
/// ```compile_fail
/// fn share<T: Sync>() {}
/// share::<ffnn::Session>();
/// ```
#[derive(Debug)]
pub struct Session {
    handle: *mut sys::ffnn_session,
    input_width: usize,
    pub(crate) output_width: usize,
}

// SAFETY: a session is tied to no thread, and `&mut self` gives it one caller at a time.
unsafe impl Send for Session {}

impl Session {
    pub(crate) fn new(model: &Model, options: SessionOptions) -> Result<Self> {
        let options = sys::ffnn_session_options {
            threads: match options.threads {
                Threads::Count(count) => count.into(),
                Threads::All => sys::FFNN_THREADS_ALL,
            },
            route: options.route as u32,
            max_tile_rows: options.max_tile_rows,
            ..Default::default()
        };
        let mut handle = ptr::null_mut();
        // SAFETY: the model and options outlive the call.
        check(unsafe { sys::ffnn_session_create(model.as_ptr(), &options, &mut handle) })?;
        Ok(Self {
            handle,
            input_width: model.input_width(),
            output_width: model.output_width(),
        })
    }

    /// Scores the rows of `input` into those of `output`. Allocates nothing.
    ///
    /// Fails, with `output` untouched, unless both hold the same whole number of rows.
    #[inline]
    pub fn run(&mut self, input: &[f32], output: &mut [f32]) -> Result<()> {
        let rows = self.rows(input.len(), output.len())?;
        // SAFETY: both slices hold `rows` rows, and cannot overlap.
        check(unsafe { sys::ffnn_run(self.handle, input.as_ptr(), rows, output.as_mut_ptr()) })
    }

    /// As [`run`](Self::run), into a new vector.
    pub fn score(&mut self, input: &[f32]) -> Result<Vec<f32>> {
        let rows = count_rows("input", input.len(), self.input_width)?;
        let mut output = vec![0.0; rows.saturating_mul(self.output_width)];
        self.run(input, &mut output)?;
        Ok(output)
    }

    /// As [`run`](Self::run), with the model's preprocessing done in `f64`, so that a large mean
    /// costs no accuracy.
    ///
    /// ```
    /// let model = ffnn::Builder::new()?.input(1)?.affine(1, Some(&[1e9]), None, None)?.build()?;
    /// let mut output = [0.0];
    /// model.session()?.run_f64(&[1e9 + 0.25], &mut output)?;
    /// assert_eq!(output, [0.25]);
    /// # Ok::<(), ffnn::Error>(())
    /// ```
    pub fn run_f64(&mut self, input: &[f64], output: &mut [f32]) -> Result<()> {
        let rows = self.rows(input.len(), output.len())?;
        let (input, output) = (input.as_ptr(), output.as_mut_ptr());
        // SAFETY: both slices hold `rows` rows, and cannot overlap.
        check(unsafe { sys::ffnn_run_double(self.handle, input, 0, rows, output, 0) })
    }

    /// As [`run_f64`](Self::run_f64), from integers, which are exact over all of `i64`.
    pub fn run_i64(&mut self, input: &[i64], output: &mut [f32]) -> Result<()> {
        let rows = self.rows(input.len(), output.len())?;
        let (input, output) = (input.as_ptr(), output.as_mut_ptr());
        // SAFETY: both slices hold `rows` rows, and cannot overlap.
        check(unsafe { sys::ffnn_run_int64(self.handle, input, 0, rows, output, 0) })
    }

    /// As [`run`](Self::run), with rows that start a stride apart. A stride is at least the width.
    /// The gaps are neither read nor written.
    pub fn run_strided(
        &mut self,
        input: &[f32],
        input_stride: usize,
        rows: usize,
        output: &mut [f32],
        output_stride: usize,
    ) -> Result<()> {
        check_reach("input", input.len(), rows, input_stride, self.input_width)?;
        check_reach(
            "output",
            output.len(),
            rows,
            output_stride,
            self.output_width,
        )?;
        let (input, output) = (input.as_ptr(), output.as_mut_ptr());
        // SAFETY: the last row of each slice ends inside it.
        check(unsafe {
            sys::ffnn_run_strided(
                self.handle,
                input,
                input_stride,
                rows,
                output,
                output_stride,
            )
        })
    }

    /// How many threads it runs on; fewer than asked for if the system refused some.
    pub fn threads(&self) -> usize {
        // SAFETY: the handle is valid.
        unsafe { sys::ffnn_session_threads(self.handle) }
    }

    /// The bytes that it has allocated or mapped, apart from its model, tables and workers' stacks.
    pub fn memory_bytes(&self) -> Result<usize> {
        let mut bytes = 0;
        // SAFETY: the handle is valid, and no other thread has it as a session is not Sync.
        check(unsafe { sys::ffnn_session_bytes(self.handle, &mut bytes) })?;
        Ok(bytes)
    }

    /// The C handle, for use with [`sys`]. It is valid while this session lives.
    pub fn as_mut_ptr(&mut self) -> *mut sys::ffnn_session {
        self.handle
    }

    #[inline]
    fn rows(&self, input_length: usize, output_length: usize) -> Result<usize> {
        let rows = count_rows("input", input_length, self.input_width)?;
        check_length("output", output_length, rows, self.output_width)?;
        Ok(rows)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { sys::ffnn_session_free(self.handle) }
    }
}

fn check_reach(what: &str, length: usize, rows: usize, stride: usize, width: usize) -> Result<()> {
    if stride < width {
        let message = format!("the {what} stride is {stride}, less than the width of {width}");
        return Err(Error::argument(message));
    }
    if rows > 0 && (rows - 1).saturating_mul(stride).saturating_add(width) > length {
        let message =
            format!("{what} has {length} numbers, too few for {rows} rows {stride} apart");
        return Err(Error::argument(message));
    }
    Ok(())
}
