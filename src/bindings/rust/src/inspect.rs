//! What a model says about itself.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::check;
use crate::ffi::{optional_text, text};
use crate::{sys, Model, Result};

/// How an output's scores become class indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Rule {
    /// Not a classifier.
    None = sys::FFNN_RULE_NONE,
    /// The largest column; the first on a tie.
    Largest = sys::FFNN_RULE_LARGEST,
    /// One column: class 1 if it is above 0.5, else 0.
    Threshold = sys::FFNN_RULE_THRESHOLD,
    /// For each column: 1 if it is above 0.5, else 0.
    Multilabel = sys::FFNN_RULE_MULTILABEL,
}

/// What labels stand for. They are always handed over as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum LabelType {
    /// Whole numbers.
    Integer = sys::FFNN_LABELS_INTEGER,
    /// Any text.
    String = sys::FFNN_LABELS_STRING,
    /// Floating-point numbers.
    Real = sys::FFNN_LABELS_REAL,
    /// "False" and "True".
    Boolean = sys::FFNN_LABELS_BOOLEAN,
}

/// What the model takes an input column for. In a matrix, NaN is a missing value of any kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColumnKind {
    /// Any number.
    Real,
    /// A whole number. A fraction makes the row NaN.
    Integer,
    /// Text. In a matrix it is a code from [`Model::category_code`].
    Text,
}

/// One input or output. An input has no classes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// Its name in the file or builder.
    pub name: String,
    /// Its columns in the input or output matrix.
    pub columns: Range<usize>,
    /// How its scores become classes.
    pub rule: Rule,
    /// How many indices [`Model::classify`] writes for a row.
    pub classes_per_row: usize,
    /// The label of each class. If there are none, an index stands for itself.
    pub labels: Vec<String>,
    /// What the labels stand for.
    pub label_type: LabelType,
}

/// A dense layer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layer {
    /// The parts of a row that it takes one by one; 1 for the whole row.
    pub groups: usize,
    /// The width of what it reads, in one group.
    pub inputs: usize,
    /// The width of what it makes, in one group.
    pub outputs: usize,
    /// Such as "relu"; "identity" if there is none.
    pub activation: String,
}

impl Model {
    /// Columns in the input matrix: all inputs side by side.
    pub fn input_width(&self) -> usize {
        // SAFETY: the handle is valid.
        unsafe { sys::ffnn_model_input_width(self.as_ptr()) }
    }

    /// Columns in the output matrix: all outputs side by side.
    pub fn output_width(&self) -> usize {
        // SAFETY: the handle is valid.
        unsafe { sys::ffnn_model_output_width(self.as_ptr()) }
    }

    /// How many stored numbers the model has.
    pub fn parameter_count(&self) -> u64 {
        // SAFETY: the handle is valid.
        unsafe { sys::ffnn_model_parameter_count(self.as_ptr()) }
    }

    /// The bytes that the model keeps allocated or mapped, weights that it shares included.
    pub fn memory_bytes(&self) -> Result<usize> {
        let mut bytes = 0;
        // SAFETY: the handle is valid.
        check(unsafe { sys::ffnn_model_bytes(self.as_ptr(), &mut bytes) })?;
        Ok(bytes)
    }

    /// The ONNX file's `model_version`; 0 if it has none.
    pub fn version(&self) -> i64 {
        // SAFETY: the handle is valid.
        unsafe { sys::ffnn_model_version(self.as_ptr()) }
    }

    /// The ONNX file's `doc_string`.
    pub fn description(&self) -> String {
        // SAFETY: the handle is valid, and the text lasts as long as the model.
        unsafe { text(sys::ffnn_model_description(self.as_ptr())) }
    }

    /// The file's own keys and values.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        let model = self.as_ptr();
        // SAFETY: the handle is valid, and an entry below the count lasts as long as the model.
        unsafe {
            let key = |i| text(sys::ffnn_model_metadata_key(model, i));
            let value = |i| text(sys::ffnn_model_metadata_value(model, i));
            let indices = 0..sys::ffnn_model_metadata_count(model);
            indices.map(|i| (key(i), value(i))).collect()
        }
    }

    /// The name of each input column, if the model has names.
    pub fn column_names(&self) -> Option<Vec<String>> {
        // SAFETY: the handle is valid, and a name lasts as long as the model.
        let name = |i| unsafe { optional_text(sys::ffnn_model_column_name(self.as_ptr(), i)) };
        (0..self.input_width()).map(name).collect()
    }

    /// The kind of each input column.
    pub fn column_kinds(&self) -> Vec<ColumnKind> {
        // SAFETY: the handle is valid.
        let kind = |i| match unsafe { sys::ffnn_model_column_kind(self.as_ptr(), i) } {
            sys::FFNN_COLUMN_INTEGER => ColumnKind::Integer,
            sys::FFNN_COLUMN_TEXT => ColumnKind::Text,
            _ => ColumnKind::Real,
        };
        (0..self.input_width()).map(kind).collect()
    }

    /// The texts that the model knows for a column; none unless it is a text column.
    pub fn categories(&self, column: usize) -> Vec<String> {
        // SAFETY: the handle is valid, and a category below the count lasts as long as the model.
        unsafe {
            let indices = 0..sys::ffnn_model_category_count(self.as_ptr(), column);
            indices
                .map(|i| text(sys::ffnn_model_category(self.as_ptr(), column, i)))
                .collect()
        }
    }

    /// The number that stands for a text in a matrix. For an unknown text it is
    /// [`sys::FFNN_CODE_UNKNOWN`], which is valid input too.
    pub fn category_code(&self, column: usize, text: &str) -> i32 {
        let (bytes, length) = (text.as_ptr().cast(), text.len());
        // SAFETY: the handle is valid, and the text has that length.
        unsafe { sys::ffnn_model_category_code(self.as_ptr(), column, bytes, length) }
    }

    /// An output's own decision threshold, if it has one.
    pub fn threshold(&self, output: usize) -> Result<Option<f64>> {
        let threshold = self.output_info(output)?.threshold;
        Ok((!threshold.is_nan()).then_some(threshold))
    }

    /// The inputs, in the order of their columns.
    pub fn inputs(&self) -> Vec<Port> {
        // SAFETY: these two functions go together.
        let infos = unsafe { self.describe(sys::ffnn_model_input_count, sys::ffnn_model_input) };
        infos.map(|(index, info)| self.port(index, info)).collect()
    }

    /// The outputs, in the order of their columns.
    pub fn outputs(&self) -> Vec<Port> {
        // SAFETY: these two functions go together.
        let infos = unsafe { self.describe(sys::ffnn_model_output_count, sys::ffnn_model_output) };
        infos.map(|(index, info)| self.port(index, info)).collect()
    }

    /// The dense layers. The first answers to "z1" and "a1" in [`Model::select`].
    pub fn layers(&self) -> Vec<Layer> {
        // SAFETY: these two functions go together.
        let infos = unsafe { self.describe(sys::ffnn_model_layer_count, sys::ffnn_model_layer) };
        let layer = |(_, info): (_, sys::ffnn_layer_info)| Layer {
            groups: info.groups as usize,
            inputs: info.inputs as usize,
            outputs: info.outputs as usize,
            // SAFETY: the string lasts as long as the model.
            activation: unsafe { text(info.activation) },
        };
        infos.map(layer).collect()
    }

    pub(crate) fn output_info(&self, index: usize) -> Result<sys::ffnn_port_info> {
        let mut info = Default::default();
        // SAFETY: the handle is valid, and `info` states its size.
        check(unsafe { sys::ffnn_model_output(self.as_ptr(), index, &mut info) })?;
        Ok(info)
    }

    /// The info structs of one kind, from its pair of C functions.
    unsafe fn describe<Info: Default + 'static>(
        &self,
        count: unsafe extern "C" fn(*const sys::ffnn_model) -> usize,
        get: unsafe extern "C" fn(*const sys::ffnn_model, usize, *mut Info) -> sys::ffnn_status,
    ) -> impl Iterator<Item = (usize, Info)> + '_ {
        (0..count(self.as_ptr())).map(move |index| {
            let mut info = Info::default();
            check(get(self.as_ptr(), index, &mut info)).expect("the index is in range");
            (index, info)
        })
    }

    fn port(&self, index: usize, info: sys::ffnn_port_info) -> Port {
        // SAFETY: the handle is valid, and a label lasts as long as the model.
        let label = |i| unsafe { optional_text(sys::ffnn_model_label(self.as_ptr(), index, i)) };
        Port {
            // SAFETY: the name lasts as long as the model.
            name: unsafe { optional_text(info.name) }.unwrap_or_default(),
            columns: info.offset as usize..(info.offset + info.width) as usize,
            rule: match info.rule {
                sys::FFNN_RULE_LARGEST => Rule::Largest,
                sys::FFNN_RULE_THRESHOLD => Rule::Threshold,
                sys::FFNN_RULE_MULTILABEL => Rule::Multilabel,
                _ => Rule::None,
            },
            classes_per_row: info.classes_per_row as usize,
            labels: (0..info.label_count as usize).filter_map(label).collect(),
            label_type: match info.label_type {
                sys::FFNN_LABELS_INTEGER => LabelType::Integer,
                sys::FFNN_LABELS_REAL => LabelType::Real,
                sys::FFNN_LABELS_BOOLEAN => LabelType::Boolean,
                _ => LabelType::String,
            },
        }
    }
}
