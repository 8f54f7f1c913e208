//! Strings and structs across the boundary with C.

use std::ffi::{c_char, CStr, CString};
use std::{mem, ptr};

use crate::{sys, Error, Result};

/// Copies a C string, which must be valid and not null.
pub(crate) unsafe fn text(pointer: *const c_char) -> String {
    CStr::from_ptr(pointer).to_string_lossy().into_owned()
}

/// As [`text`], for a pointer that may be null.
pub(crate) unsafe fn optional_text(pointer: *const c_char) -> Option<String> {
    (!pointer.is_null()).then(|| text(pointer))
}

pub(crate) fn c_string(bytes: impl AsRef<[u8]>) -> Result<CString> {
    CString::new(bytes.as_ref()).map_err(|_| {
        let shown = String::from_utf8_lossy(bytes.as_ref());
        Error::argument(format!("{shown:?} holds a NUL character"))
    })
}

/// A string that C receives as null if it is absent.
#[derive(Debug)]
pub(crate) struct OptionalString(Option<CString>);

impl OptionalString {
    pub(crate) fn new(string: Option<&str>) -> Result<Self> {
        string.map(c_string).transpose().map(Self)
    }

    pub(crate) fn as_ptr(&self) -> *const c_char {
        self.0.as_deref().map_or(ptr::null(), CStr::as_ptr)
    }
}

/// An array of C strings.
pub(crate) struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    pub(crate) fn new(strings: &[impl AsRef<str>]) -> Result<Self> {
        let strings = strings.iter().map(|string| c_string(string.as_ref()));
        let _owned = strings.collect::<Result<Vec<_>>>()?;
        let pointers = _owned.iter().map(|string| string.as_ptr()).collect();
        Ok(Self { pointers, _owned })
    }

    pub(crate) fn as_ptr(&self) -> *const *const c_char {
        if self.pointers.is_empty() {
            return ptr::null();
        }
        self.pointers.as_ptr()
    }
}

// Default is what each struct's _INIT macro gives in C.
macro_rules! default_to_init {
    ($($name:ident),*) => {$(
        impl Default for sys::$name {
            fn default() -> Self {
                // SAFETY: every field is a number or a raw pointer.
                let zeroed = unsafe { mem::zeroed() };
                Self { size: mem::size_of::<Self>() as u32, ..zeroed }
            }
        }
    )*};
}
default_to_init!(
    ffnn_load_options,
    ffnn_session_options,
    ffnn_port_info,
    ffnn_value_info,
    ffnn_layer_info,
    ffnn_changes
);
