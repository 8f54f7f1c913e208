//! Fast CPU inference for trained feed-forward networks.
//!
//! Load or build a [`Model`], give each thread a [`Session`], and run rows through it. Matrices
//! are row-major slices.
//!
//! ```
//! use ffnn::{Builder, Layout};
//!
//! let model = Builder::new()?
//!     .input(2)?
//!     .dense(2, 1, &[3.0, -1.0], Layout::InputsByOutputs, Some(&[0.5]))?
//!     .activation("relu")?
//!     .build()?;
//!
//! let mut output = [0.0; 2];
//! model.session()?.run(&[1.0, 2.0, 0.0, 4.0], &mut output)?;
//! assert_eq!(output, [1.5, 0.0]);
//! # Ok::<(), ffnn::Error>(())
//! ```
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod builder;
mod error;
mod ffi;
mod inspect;
mod model;
mod precision;
mod session;
/// The raw declarations of `ffnn.h`, which documents them, as bindgen writes them.
///
/// As in C, a struct that begins with its size grows: build it with `..Default::default()`.
#[allow(missing_docs, non_camel_case_types)]
pub mod sys;
mod table;

pub use builder::{Builder, Layout};
pub use error::{Error, ErrorKind, Result};
pub use inspect::{ColumnKind, LabelType, Layer, Port, Rule};
pub use model::{LoadOptions, Model};
pub use precision::Precision;
pub use session::{Route, Session, SessionOptions, Threads};
pub use table::{Column, Table};

/// The type of each option struct's hidden field. Callers cannot name it, so they must write
/// `..Default::default()`, and a new option breaks nobody. `#[non_exhaustive]` would forbid that
/// very syntax.
mod extensible {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MoreOptions(());
}

/// The version of the C library, such as "0.1.0".
pub fn version() -> String {
    // SAFETY: the string is static.
    unsafe { ffi::text(sys::ffnn_version()) }
}

/// The instruction set that models loaded now will use: "baseline", "avx2", "avx512" or "neon".
pub fn instruction_set() -> String {
    // SAFETY: the string is static.
    unsafe { ffi::text(sys::ffnn_instruction_set()) }
}
