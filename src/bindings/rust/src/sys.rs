//! The raw declarations of `ffnn.h`, which documents them. `tests/header.rs` checks the two agree.
//!
//! As in C, a struct that begins with its size grows: build it with `..Default::default()`.
#![allow(missing_docs, non_camel_case_types)]

use std::ffi::{c_char, c_int, c_uint, c_void};

pub const FFNN_THREADS_ALL: i32 = -1;
pub const FFNN_CODE_UNKNOWN: i32 = -1;

pub type ffnn_status = c_uint;
pub const FFNN_OK: ffnn_status = 0;
pub const FFNN_ERR_ARGUMENT: ffnn_status = 1;
pub const FFNN_ERR_MEMORY: ffnn_status = 2;
pub const FFNN_ERR_IO: ffnn_status = 3;
pub const FFNN_ERR_FORMAT: ffnn_status = 4;
pub const FFNN_ERR_UNSUPPORTED: ffnn_status = 5;
pub const FFNN_ERR_LIMIT: ffnn_status = 6;
pub const FFNN_ERR_BUSY: ffnn_status = 7;

pub type ffnn_route = c_uint;
pub const FFNN_ROUTE_AUTOMATIC: ffnn_route = 0;
pub const FFNN_ROUTE_BLAS: ffnn_route = 1;
pub const FFNN_ROUTE_REPRODUCIBLE: ffnn_route = 2;

pub type ffnn_rule = c_uint;
pub const FFNN_RULE_NONE: ffnn_rule = 0;
pub const FFNN_RULE_LARGEST: ffnn_rule = 1;
pub const FFNN_RULE_THRESHOLD: ffnn_rule = 2;
pub const FFNN_RULE_MULTILABEL: ffnn_rule = 3;
pub const FFNN_RULE_AUTOMATIC: ffnn_rule = 255;

pub type ffnn_label_type = c_uint;
pub const FFNN_LABELS_INTEGER: ffnn_label_type = 0;
pub const FFNN_LABELS_STRING: ffnn_label_type = 1;
pub const FFNN_LABELS_REAL: ffnn_label_type = 2;
pub const FFNN_LABELS_BOOLEAN: ffnn_label_type = 3;

pub type ffnn_dense_route = c_uint;
pub const FFNN_DENSE_SGEMM: ffnn_dense_route = 1;
pub const FFNN_DENSE_DIRECT: ffnn_dense_route = 2;
pub const FFNN_DENSE_ZERO_SKIPPING: ffnn_dense_route = 4;
pub const FFNN_DENSE_INT16: ffnn_dense_route = 8;
pub const FFNN_DENSE_INT8: ffnn_dense_route = 16;

pub type ffnn_precision = c_uint;
pub const FFNN_PRECISION_FLOAT32: ffnn_precision = 0;
pub const FFNN_PRECISION_INT16: ffnn_precision = 1;
pub const FFNN_PRECISION_INT8: ffnn_precision = 2;

pub type ffnn_layout = c_uint;
pub const FFNN_INPUTS_BY_OUTPUTS: ffnn_layout = 0;
pub const FFNN_OUTPUTS_BY_INPUTS: ffnn_layout = 1;

pub type ffnn_column_kind = c_uint;
pub const FFNN_COLUMN_REAL: ffnn_column_kind = 0;
pub const FFNN_COLUMN_INTEGER: ffnn_column_kind = 1;
pub const FFNN_COLUMN_TEXT: ffnn_column_kind = 2;

pub type ffnn_matrix_type = c_uint;
pub const FFNN_MATRIX_FLOAT: ffnn_matrix_type = 0;
pub const FFNN_MATRIX_DOUBLE: ffnn_matrix_type = 1;
pub const FFNN_MATRIX_INT64: ffnn_matrix_type = 2;

pub type ffnn_result_kind = c_uint;
pub const FFNN_RESULT_LABEL: ffnn_result_kind = 0;
pub const FFNN_RESULT_SCORE: ffnn_result_kind = 1;
pub const FFNN_RESULT_TOP_LABEL: ffnn_result_kind = 2;
pub const FFNN_RESULT_TOP_SCORE: ffnn_result_kind = 3;

#[repr(C)]
pub struct ffnn_model {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct ffnn_session {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct ffnn_builder {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct ffnn_table {
    _opaque: [u8; 0],
}

#[repr(C)]
#[derive(Debug)]
pub struct ArrowSchema {
    pub format: *const c_char,
    pub name: *const c_char,
    pub metadata: *const c_char,
    pub flags: i64,
    pub n_children: i64,
    pub children: *mut *mut ArrowSchema,
    pub dictionary: *mut ArrowSchema,
    pub release: Option<unsafe extern "C" fn(*mut ArrowSchema)>,
    pub private_data: *mut c_void,
}

#[repr(C)]
#[derive(Debug)]
pub struct ArrowArray {
    pub length: i64,
    pub null_count: i64,
    pub offset: i64,
    pub n_buffers: i64,
    pub n_children: i64,
    pub buffers: *mut *const c_void,
    pub children: *mut *mut ArrowArray,
    pub dictionary: *mut ArrowArray,
    pub release: Option<unsafe extern "C" fn(*mut ArrowArray)>,
    pub private_data: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ffnn_result_column {
    pub name: *const c_char,
    pub kind: u32,
    pub output: u32,
    pub index: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ffnn_external_file {
    pub name: *const c_char,
    pub data: *const c_void,
    pub length: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ffnn_load_options {
    pub size: u32,
    pub external_file_count: u32,
    pub external_files: *const ffnn_external_file,
    pub layers: *const c_char,
    pub select: *const *const c_char,
    pub select_count: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ffnn_session_options {
    pub size: u32,
    pub threads: i32,
    pub route: u32,
    pub max_tile_rows: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ffnn_port_info {
    pub size: u32,
    pub offset: u32,
    pub width: u32,
    pub value: u32,
    pub rule: u32,
    pub classes_per_row: u32,
    pub label_count: u32,
    pub label_type: u32,
    pub name: *const c_char,
    pub threshold: f64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ffnn_value_info {
    pub size: u32,
    pub width: u32,
    pub is_named: u32,
    pub operand_count: u32,
    pub operands: *const u32,
    pub name: *const c_char,
    pub operation: *const c_char,
    pub parameters: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ffnn_changes {
    pub size: u32,
    pub rows: u64,
    pub changed_labels: u64,
    pub largest_change: f64,
    pub largest_output: f64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ffnn_layer_info {
    pub size: u32,
    pub inputs: u32,
    pub outputs: u32,
    pub x: u32,
    pub z: u32,
    pub a: u32,
    pub activation: *const c_char,
    pub groups: u32,
    pub groups_differ: u32,
}

extern "C" {
    pub fn ffnn_last_error() -> *const c_char;
    pub fn ffnn_status_name(status: ffnn_status) -> *const c_char;
    pub fn ffnn_version() -> *const c_char;
    pub fn ffnn_instruction_set() -> *const c_char;
    pub fn ffnn_blas() -> *const c_char;
    pub fn ffnn_allowed_cpus() -> usize;
    pub fn ffnn_model_load(
        path: *const c_char,
        options: *const ffnn_load_options,
        model: *mut *mut ffnn_model,
    ) -> ffnn_status;
    pub fn ffnn_model_load_memory(
        data: *const c_void,
        length: usize,
        options: *const ffnn_load_options,
        model: *mut *mut ffnn_model,
    ) -> ffnn_status;
    pub fn ffnn_model_save(model: *const ffnn_model, path: *const c_char) -> ffnn_status;
    pub fn ffnn_model_save_memory(
        model: *const ffnn_model,
        data: *mut *mut c_void,
        length: *mut usize,
    ) -> ffnn_status;
    pub fn ffnn_buffer_free(data: *mut c_void);
    pub fn ffnn_model_free(model: *mut ffnn_model);
    pub fn ffnn_session_create(
        model: *const ffnn_model,
        options: *const ffnn_session_options,
        session: *mut *mut ffnn_session,
    ) -> ffnn_status;
    pub fn ffnn_session_free(session: *mut ffnn_session);
    pub fn ffnn_session_threads(session: *const ffnn_session) -> usize;
    pub fn ffnn_session_bytes(session: *const ffnn_session, bytes: *mut usize) -> ffnn_status;
    pub fn ffnn_run(
        session: *mut ffnn_session,
        input: *const f32,
        rows: usize,
        output: *mut f32,
    ) -> ffnn_status;
    pub fn ffnn_run_strided(
        session: *mut ffnn_session,
        input: *const f32,
        input_stride: usize,
        rows: usize,
        output: *mut f32,
        output_stride: usize,
    ) -> ffnn_status;
    pub fn ffnn_run_double(
        session: *mut ffnn_session,
        input: *const f64,
        input_stride: usize,
        rows: usize,
        output: *mut f32,
        output_stride: usize,
    ) -> ffnn_status;
    pub fn ffnn_run_int64(
        session: *mut ffnn_session,
        input: *const i64,
        input_stride: usize,
        rows: usize,
        output: *mut f32,
        output_stride: usize,
    ) -> ffnn_status;
    pub fn ffnn_classify(
        model: *const ffnn_model,
        output: usize,
        scores: *const f32,
        rows: usize,
        classes: *mut i32,
    ) -> ffnn_status;
    pub fn ffnn_model_label(model: *const ffnn_model, output: usize, index: usize)
        -> *const c_char;
    pub fn ffnn_table_bind(
        session: *mut ffnn_session,
        schema: *const ArrowSchema,
        positions: *const usize,
        count: usize,
        table: *mut *mut ffnn_table,
    ) -> ffnn_status;
    pub fn ffnn_table_free(table: *mut ffnn_table);
    pub fn ffnn_table_run(
        table: *mut ffnn_table,
        batch: *const ArrowArray,
        scores: *mut f32,
        is_bad: *mut u8,
    ) -> ffnn_status;
    pub fn ffnn_find_bad_rows(
        model: *const ffnn_model,
        input: *const c_void,
        input_type: ffnn_matrix_type,
        input_stride: usize,
        rows: usize,
        scores: *const f32,
        is_bad: *mut u8,
    ) -> ffnn_status;
    pub fn ffnn_explain_row(
        session: *mut ffnn_session,
        row: *const c_void,
        row_type: ffnn_matrix_type,
        cells: *const *const c_char,
        reason: *mut *const c_char,
        column: *mut usize,
    ) -> ffnn_status;
    pub fn ffnn_table_explain_row(
        table: *mut ffnn_table,
        batch: *const ArrowArray,
        row: usize,
        reason: *mut *const c_char,
        column: *mut usize,
    ) -> ffnn_status;
    pub fn ffnn_top_classes(
        model: *const ffnn_model,
        output: usize,
        scores: *const f32,
        rows: usize,
        top: usize,
        classes: *mut i32,
    ) -> ffnn_status;
    pub fn ffnn_result_columns(
        model: *const ffnn_model,
        top: usize,
        kept: *const *const c_char,
        kept_count: usize,
        columns: *mut *mut ffnn_result_column,
        count: *mut usize,
    ) -> ffnn_status;
    pub fn ffnn_model_select(
        model: *const ffnn_model,
        names: *const *const c_char,
        count: usize,
        selected: *mut *mut ffnn_model,
    ) -> ffnn_status;
    pub fn ffnn_model_jacobian(
        model: *const ffnn_model,
        outputs: *const usize,
        count: usize,
        result: *mut *mut ffnn_model,
    ) -> ffnn_status;
    pub fn ffnn_model_with_columns(
        model: *const ffnn_model,
        names: *const *const c_char,
        count: usize,
        named: *mut *mut ffnn_model,
    ) -> ffnn_status;
    pub fn ffnn_model_with_classes(
        model: *const ffnn_model,
        output: usize,
        rule: ffnn_rule,
        labels: *const *const c_char,
        count: usize,
        label_type: ffnn_label_type,
        labelled: *mut *mut ffnn_model,
    ) -> ffnn_status;
    pub fn ffnn_model_with_threshold(
        model: *const ffnn_model,
        output: usize,
        threshold: f64,
        result: *mut *mut ffnn_model,
    ) -> ffnn_status;
    pub fn ffnn_model_with_precision(
        model: *const ffnn_model,
        precision: ffnn_precision,
        result: *mut *mut ffnn_model,
    ) -> ffnn_status;
    pub fn ffnn_model_precision(model: *const ffnn_model) -> ffnn_precision;
    pub fn ffnn_compare_scores(
        model: *const ffnn_model,
        reference: *const f32,
        scores: *const f32,
        is_bad: *const u8,
        rows: usize,
        changes: *mut ffnn_changes,
    ) -> ffnn_status;
    pub fn ffnn_model_input_width(model: *const ffnn_model) -> usize;
    pub fn ffnn_model_output_width(model: *const ffnn_model) -> usize;
    pub fn ffnn_model_input_count(model: *const ffnn_model) -> usize;
    pub fn ffnn_model_output_count(model: *const ffnn_model) -> usize;
    pub fn ffnn_model_input(
        model: *const ffnn_model,
        index: usize,
        info: *mut ffnn_port_info,
    ) -> ffnn_status;
    pub fn ffnn_model_output(
        model: *const ffnn_model,
        index: usize,
        info: *mut ffnn_port_info,
    ) -> ffnn_status;
    pub fn ffnn_model_column_name(model: *const ffnn_model, column: usize) -> *const c_char;
    pub fn ffnn_model_column_is_imputed(model: *const ffnn_model, column: usize) -> c_int;
    pub fn ffnn_model_column_kind(model: *const ffnn_model, column: usize) -> ffnn_column_kind;
    pub fn ffnn_model_category_count(model: *const ffnn_model, column: usize) -> usize;
    pub fn ffnn_model_category(
        model: *const ffnn_model,
        column: usize,
        index: usize,
    ) -> *const c_char;
    pub fn ffnn_model_category_code(
        model: *const ffnn_model,
        column: usize,
        text: *const c_char,
        length: usize,
    ) -> i32;
    pub fn ffnn_model_bind_input(
        model: *const ffnn_model,
        input: usize,
        header: *const *const c_char,
        count: usize,
        positions: *mut usize,
    ) -> ffnn_status;
    pub fn ffnn_model_bind_columns(
        model: *const ffnn_model,
        header: *const *const c_char,
        count: usize,
        positions: *mut usize,
    ) -> ffnn_status;
    pub fn ffnn_model_version(model: *const ffnn_model) -> i64;
    pub fn ffnn_model_description(model: *const ffnn_model) -> *const c_char;
    pub fn ffnn_model_metadata_count(model: *const ffnn_model) -> usize;
    pub fn ffnn_model_metadata_key(model: *const ffnn_model, index: usize) -> *const c_char;
    pub fn ffnn_model_metadata_value(model: *const ffnn_model, index: usize) -> *const c_char;
    pub fn ffnn_model_metadata(model: *const ffnn_model, key: *const c_char) -> *const c_char;

    pub fn ffnn_model_parameter_count(model: *const ffnn_model) -> u64;
    pub fn ffnn_model_bytes(model: *const ffnn_model, bytes: *mut usize) -> ffnn_status;
    pub fn ffnn_model_value_count(model: *const ffnn_model) -> usize;
    pub fn ffnn_model_value(
        model: *const ffnn_model,
        index: usize,
        info: *mut ffnn_value_info,
    ) -> ffnn_status;
    pub fn ffnn_model_layer_count(model: *const ffnn_model) -> usize;
    pub fn ffnn_model_layer(
        model: *const ffnn_model,
        index: usize,
        info: *mut ffnn_layer_info,
    ) -> ffnn_status;
    pub fn ffnn_model_layer_weights(
        model: *const ffnn_model,
        index: usize,
        weights: *mut f32,
        bias: *mut f32,
    ) -> ffnn_status;
    pub fn ffnn_model_group_weights(
        model: *const ffnn_model,
        index: usize,
        group: usize,
        weights: *mut f32,
        bias: *mut f32,
    ) -> ffnn_status;
    pub fn ffnn_model_step_count(model: *const ffnn_model) -> usize;
    pub fn ffnn_model_step_name(model: *const ffnn_model, index: usize) -> *const c_char;
    pub fn ffnn_session_layer_routes(session: *const ffnn_session, layer: usize) -> u32;
    pub fn ffnn_builder_create(builder: *mut *mut ffnn_builder) -> ffnn_status;
    pub fn ffnn_builder_free(builder: *mut ffnn_builder);
    pub fn ffnn_builder_input(
        builder: *mut ffnn_builder,
        name: *const c_char,
        width: usize,
    ) -> ffnn_status;
    pub fn ffnn_builder_dense(
        builder: *mut ffnn_builder,
        name: *const c_char,
        from: *const c_char,
        inputs: usize,
        outputs: usize,
        weights: *const f32,
        layout: ffnn_layout,
        bias: *const f32,
    ) -> ffnn_status;
    pub fn ffnn_builder_activation(
        builder: *mut ffnn_builder,
        name: *const c_char,
        from: *const c_char,
        activation: *const c_char,
    ) -> ffnn_status;
    pub fn ffnn_builder_affine(
        builder: *mut ffnn_builder,
        name: *const c_char,
        from: *const c_char,
        width: usize,
        mean: *const f64,
        scale: *const f64,
        bias: *const f64,
    ) -> ffnn_status;
    pub fn ffnn_builder_layer_norm(
        builder: *mut ffnn_builder,
        name: *const c_char,
        from: *const c_char,
        width: usize,
        scale: *const f32,
        bias: *const f32,
        epsilon: f32,
    ) -> ffnn_status;
    pub fn ffnn_builder_add(
        builder: *mut ffnn_builder,
        name: *const c_char,
        left: *const c_char,
        right: *const c_char,
    ) -> ffnn_status;
    pub fn ffnn_builder_concatenate(
        builder: *mut ffnn_builder,
        name: *const c_char,
        parts: *const *const c_char,
        count: usize,
    ) -> ffnn_status;
    pub fn ffnn_builder_output(builder: *mut ffnn_builder, from: *const c_char) -> ffnn_status;
    pub fn ffnn_builder_columns(
        builder: *mut ffnn_builder,
        names: *const *const c_char,
        count: usize,
    ) -> ffnn_status;
    pub fn ffnn_builder_classes(
        builder: *mut ffnn_builder,
        rule: ffnn_rule,
        labels: *const *const c_char,
        count: usize,
        label_type: ffnn_label_type,
    ) -> ffnn_status;
    pub fn ffnn_builder_build(
        builder: *const ffnn_builder,
        model: *mut *mut ffnn_model,
    ) -> ffnn_status;
}
