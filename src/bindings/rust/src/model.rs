use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, ptr, slice};

use crate::error::{check, check_length, count_rows};
use crate::extensible::MoreOptions;
use crate::ffi::{c_string, OptionalString, Strings};
use crate::{sys, Error, LabelType, Result, Rule, Session, SessionOptions};

/// A network. It is immutable, so threads may share it, and a clone shares its weights.
///
/// ```
/// # use ffnn::{Builder, Layout, Model};
/// # let bytes = Builder::new()?.input(1)?
/// #     .dense(1, 1, &[2.0], Layout::InputsByOutputs, None)?.build()?.to_bytes()?;
/// let model = Model::from_bytes(&bytes)?;
/// let shared = model.clone();
/// let worker = std::thread::spawn(move || shared.session()?.score(&[21.0]));
/// assert_eq!(worker.join().unwrap()?, [42.0]);
/// # Ok::<(), ffnn::Error>(())
/// ```
#[derive(Clone)]
pub struct Model(Arc<Handle>);

struct Handle(*mut sys::ffnn_model);

// SAFETY: a model is immutable, and any thread may free it.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and sessions hold references of their own.
        unsafe { sys::ffnn_model_free(self.0) }
    }
}

/// What some files need in order to load.
///
/// Later versions add options, so `..Default::default()` is required:
///
/// ```
/// ffnn::LoadOptions { layers: Some("fc1,relu,fc2"), ..Default::default() };
/// ```
/// ```compile_fail
/// ffnn::LoadOptions { layers: Some("fc1,relu,fc2"), external_files: &[] };
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct LoadOptions<'a> {
    /// For safetensors: tensor prefixes and activations in order, such as "fc1,relu,fc2,softmax".
    pub layers: Option<&'a str>,
    /// The names and contents of an ONNX model's external data files, in place of those on disk.
    pub external_files: &'a [(&'a str, &'a [u8])],
    /// Values to output in place of the file's own, named as for [`Model::select`]. Only what they
    /// need must be supported.
    pub select: &'a [&'a str],
    #[doc(hidden)]
    pub _more: MoreOptions,
}

impl LoadOptions<'_> {
    fn lend<T>(&self, call: impl FnOnce(&sys::ffnn_load_options) -> Result<T>) -> Result<T> {
        let layers = OptionalString::new(self.layers)?;
        let names = self.external_files.iter().map(|(name, _)| c_string(name));
        let names = names.collect::<Result<Vec<_>>>()?;
        let files: Vec<_> = (names.iter().zip(self.external_files))
            .map(|(name, (_, data))| sys::ffnn_external_file {
                name: name.as_ptr(),
                data: data.as_ptr().cast(),
                length: data.len() as u64,
            })
            .collect();
        let select = Strings::new(self.select)?;
        call(&sys::ffnn_load_options {
            external_file_count: files.len() as u32,
            external_files: files.as_ptr(),
            layers: layers.as_ptr(),
            select: select.as_ptr(),
            select_count: self.select.len() as u64,
            ..Default::default()
        })
    }
}

impl Model {
    /// Loads an ONNX file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, LoadOptions::default())
    }

    /// Loads an ONNX or safetensors file.
    pub fn load_with(path: impl AsRef<Path>, options: LoadOptions) -> Result<Self> {
        let path = c_string(path.as_ref().as_os_str().as_bytes())?;
        options.lend(|options| {
            // SAFETY: the path and options outlive the call.
            Self::create(|model| unsafe { sys::ffnn_model_load(path.as_ptr(), options, model) })
        })
    }

    /// Loads the contents of an ONNX file, such as from `include_bytes!`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_with(bytes, LoadOptions::default())
    }

    /// Loads the contents of an ONNX or safetensors file.
    pub fn from_bytes_with(bytes: &[u8], options: LoadOptions) -> Result<Self> {
        options.lend(|options| {
            // SAFETY: the bytes and options outlive the call.
            Self::create(|model| unsafe {
                sys::ffnn_model_load_memory(bytes.as_ptr().cast(), bytes.len(), options, model)
            })
        })
    }

    /// Writes standard ONNX, with column names and labels. The file is replaced atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = c_string(path.as_ref().as_os_str().as_bytes())?;
        // SAFETY: the model and path outlive the call.
        check(unsafe { sys::ffnn_model_save(self.as_ptr(), path.as_ptr()) })
    }

    /// What [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (mut data, mut length) = (ptr::null_mut(), 0);
        // SAFETY: on success `data` is `length` bytes, which are ours to free.
        unsafe {
            check(sys::ffnn_model_save_memory(
                self.as_ptr(),
                &mut data,
                &mut length,
            ))?;
            let bytes = slice::from_raw_parts(data.cast::<u8>(), length).to_vec();
            sys::ffnn_buffer_free(data);
            Ok(bytes)
        }
    }

    /// A session that runs on the calling thread alone.
    pub fn session(&self) -> Result<Session> {
        self.session_with(SessionOptions::default())
    }

    /// A session with worker threads, or on another route.
    pub fn session_with(&self, options: SessionOptions) -> Result<Session> {
        Session::new(self, options)
    }

    /// A model whose outputs are the named values, side by side. It shares the weights.
    ///
    /// A name is one from the file or builder, or "z1", "a1", "z2"... for a dense layer before and
    /// after its activation.
    ///
    /// ```
    /// # use ffnn::{Builder, Layout};
    /// let model = Builder::new()?
    ///     .input(1)?
    ///     .dense(1, 1, &[-2.0], Layout::InputsByOutputs, None)?
    ///     .activation("relu")?
    ///     .build()?;
    /// assert_eq!(model.select(&["z1", "a1"])?.session()?.score(&[3.0])?, [-6.0, 0.0]);
    /// # Ok::<(), ffnn::Error>(())
    /// ```
    pub fn select(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        let strings = Strings::new(names)?;
        // SAFETY: `strings` has `names.len()` entries.
        Self::create(|model| unsafe {
            sys::ffnn_model_select(self.as_ptr(), strings.as_ptr(), names.len(), model)
        })
    }

    /// A model with the same input that gives these columns of the output (all, for `None`), and
    /// then the derivative of each by every input column.
    ///
    /// ```
    /// # use ffnn::{Builder, Layout};
    /// let model = Builder::new()?
    ///     .input(2)?
    ///     .dense(2, 2, &[1.0, 2.0, 3.0, 4.0], Layout::OutputsByInputs, None)?
    ///     .activation("square")?
    ///     .build()?;
    /// let all = model.jacobian(None)?.session()?.score(&[1.0, 0.0])?;
    /// assert_eq!(all, [1.0, 9.0, 2.0, 4.0, 18.0, 24.0]);
    /// let second = model.jacobian(Some(&[1]))?.session()?.score(&[1.0, 0.0])?;
    /// assert_eq!(second, [9.0, 18.0, 24.0]);
    /// assert!(model.jacobian(Some(&[])).is_err());
    /// # Ok::<(), ffnn::Error>(())
    /// ```
    pub fn jacobian(&self, outputs: Option<&[usize]>) -> Result<Self> {
        let (first, count) = outputs.map_or((ptr::null(), 0), |all| (all.as_ptr(), all.len()));
        // SAFETY: `first` is null, or has `count` entries.
        Self::create(|model| unsafe {
            sys::ffnn_model_jacobian(self.as_ptr(), first, count, model)
        })
    }

    /// The same model with a name for each input column.
    pub fn with_columns(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        let strings = Strings::new(names)?;
        // SAFETY: `strings` has `names.len()` entries.
        Self::create(|model| unsafe {
            sys::ffnn_model_with_columns(self.as_ptr(), strings.as_ptr(), names.len(), model)
        })
    }

    /// The same model with another rule and labels on one output. `labels` may be empty.
    pub fn with_classes(
        &self,
        output: usize,
        rule: Rule,
        labels: &[impl AsRef<str>],
        label_type: LabelType,
    ) -> Result<Self> {
        let strings = Strings::new(labels)?;
        let (rule, label_type) = (rule as sys::ffnn_rule, label_type as sys::ffnn_label_type);
        // SAFETY: `strings` has `labels.len()` entries.
        Self::create(|model| unsafe {
            let (labels, count) = (strings.as_ptr(), labels.len());
            sys::ffnn_model_with_classes(
                self.as_ptr(),
                output,
                rule,
                labels,
                count,
                label_type,
                model,
            )
        })
    }

    /// The same model with a decision threshold of its own on one output. Class 1 is chosen when
    /// its score is at or above it: the only column, the second of two, or each multilabel one.
    ///
    /// ```
    /// let model = ffnn::Builder::new()?.input(1)?.activation("sigmoid")?.build()?;
    /// let eager = model.with_threshold(0, 0.25)?;
    /// let mut classes = [0; 2];
    /// eager.classify(0, &[0.2, 0.25], &mut classes)?;
    /// assert_eq!(classes, [0, 1]);
    /// assert_eq!((model.threshold(0)?, eager.threshold(0)?), (None, Some(0.25)));
    /// # Ok::<(), ffnn::Error>(())
    /// ```
    pub fn with_threshold(&self, output: usize, threshold: f64) -> Result<Self> {
        // SAFETY: the handle is valid.
        Self::create(|model| unsafe {
            sys::ffnn_model_with_threshold(self.as_ptr(), output, threshold, model)
        })
    }

    /// For each of the model's named columns, its index in a table's header.
    ///
    /// An exact match wins. Failing that, case, outer spaces and skl2onnx's renaming are forgiven.
    pub fn bind_columns(&self, header: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        let strings = Strings::new(header)?;
        let mut positions = vec![0; self.input_width()];
        // SAFETY: `strings` has `header.len()` entries, and `positions` the input width.
        check(unsafe {
            let found = positions.as_mut_ptr();
            sys::ffnn_model_bind_columns(self.as_ptr(), strings.as_ptr(), header.len(), found)
        })?;
        Ok(positions)
    }

    /// Applies one output's rule to the whole output matrix of a run. Allocates nothing.
    ///
    /// Each row gets [`classes_per_row`](crate::Port::classes_per_row) indices, which are -1 if the
    /// row holds a NaN.
    ///
    /// ```
    /// let model = ffnn::Builder::new()?.input(3)?.activation("softmax")?.build()?;
    /// let scores = model.session()?.score(&[0.0, 2.0, 1.0, f32::NAN, 0.0, 0.0])?;
    /// let mut classes = [0; 2];
    /// model.classify(0, &scores, &mut classes)?;
    /// assert_eq!(classes, [1, -1]);
    /// # Ok::<(), ffnn::Error>(())
    /// ```
    pub fn classify(&self, output: usize, scores: &[f32], classes: &mut [i32]) -> Result<()> {
        let port = self.output_info(output)?;
        if port.rule == sys::FFNN_RULE_NONE {
            return Err(Error::argument(format!("output {output} has no classes")));
        }
        let rows = count_rows("scores", scores.len(), self.output_width())?;
        check_length(
            "classes",
            classes.len(),
            rows,
            port.classes_per_row as usize,
        )?;
        // SAFETY: both lengths were just checked.
        check(unsafe {
            sys::ffnn_classify(
                self.as_ptr(),
                output,
                scores.as_ptr(),
                rows,
                classes.as_mut_ptr(),
            )
        })
    }

    /// For each row of a run's whole output matrix, the `top` best columns of one output, best
    /// first. They are -1 if the row holds a NaN. Allocates nothing.
    ///
    /// ```
    /// let model = ffnn::Builder::new()?.input(3)?.activation("softmax")?.build()?;
    /// let mut classes = [0; 2];
    /// model.top_classes(0, &[0.1, 0.6, 0.3], 2, &mut classes)?;
    /// assert_eq!(classes, [1, 2]);
    /// # Ok::<(), ffnn::Error>(())
    /// ```
    pub fn top_classes(
        &self,
        output: usize,
        scores: &[f32],
        top: usize,
        classes: &mut [i32],
    ) -> Result<()> {
        let rows = count_rows("scores", scores.len(), self.output_width())?;
        check_length("classes", classes.len(), rows, top)?;
        let (scores, classes) = (scores.as_ptr(), classes.as_mut_ptr());
        // SAFETY: both lengths were just checked.
        check(unsafe { sys::ffnn_top_classes(self.as_ptr(), output, scores, rows, top, classes) })
    }

    /// The C handle, for use with [`sys`]. It is valid while this model or a clone lives.
    pub fn as_ptr(&self) -> *const sys::ffnn_model {
        self.0 .0
    }

    /// Owns the model that `call` makes.
    pub(crate) fn create(
        call: impl FnOnce(&mut *mut sys::ffnn_model) -> sys::ffnn_status,
    ) -> Result<Self> {
        let mut model = ptr::null_mut();
        check(call(&mut model))?;
        Ok(Self(Arc::new(Handle(model))))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Model")
            .field("input_width", &self.input_width())
            .field("output_width", &self.output_width())
            .field("parameter_count", &self.parameter_count())
            .finish_non_exhaustive()
    }
}
