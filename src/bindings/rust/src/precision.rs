//! Shorter arithmetic for dense layers.

use crate::{sys, Model, Result};

/// The shortest arithmetic that dense layers may multiply in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Precision {
    /// As the original framework computes.
    #[default]
    Float32 = sys::FFNN_PRECISION_FLOAT32,
    /// Faster; a probability may move by about 0.001.
    Int16 = sys::FFNN_PRECISION_INT16,
    /// Fastest; a probability may move by a few hundredths.
    Int8 = sys::FFNN_PRECISION_INT8,
}

impl Model {
    /// The same model at another precision, which saved copies and models made from it keep. A
    /// layer stays at a longer one where that is as fast.
    ///
    /// ```
    /// use ffnn::{Builder, Layout, Model, Precision};
    ///
    /// let model = Builder::new()?
    ///     .input(256)?
    ///     .dense(256, 64, &[0.5; 256 * 64], Layout::InputsByOutputs, None)?
    ///     .build()?;
    /// assert_eq!(model.precision(), Precision::Float32);
    ///
    /// for precision in [Precision::Int16, Precision::Int8] {
    ///     let saved = Model::from_bytes(&model.with_precision(precision)?.to_bytes()?)?;
    ///     assert_eq!(saved.precision(), precision);
    ///     assert!((saved.session()?.score(&[1.0; 256])?[0] - 128.0).abs() < 0.5);
    /// }
    /// # Ok::<(), ffnn::Error>(())
    /// ```
    pub fn with_precision(&self, precision: Precision) -> Result<Self> {
        // SAFETY: the handle is valid.
        Self::create(|model| unsafe {
            sys::ffnn_model_with_precision(self.as_ptr(), precision as sys::ffnn_precision, model)
        })
    }

    /// [`Precision::Float32`], unless another was chosen or saved.
    pub fn precision(&self) -> Precision {
        // SAFETY: the handle is valid.
        match unsafe { sys::ffnn_model_precision(self.as_ptr()) } {
            sys::FFNN_PRECISION_INT16 => Precision::Int16,
            sys::FFNN_PRECISION_INT8 => Precision::Int8,
            _ => Precision::Float32,
        }
    }
}
