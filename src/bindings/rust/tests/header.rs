//! Restates `src/sys.rs` as C assertions, and compiles them against `ffnn.h`.

use std::io::Write;
use std::process::{Command, Stdio};

const SYS: &str = include_str!("../src/sys.rs");
const HEADER: &str = include_str!("../../../../include/ffnn.h");

fn c_type(rust: &str) -> String {
    let rust = rust.trim();
    if let Some(target) = rust.strip_prefix("*const ") {
        return format!("{} const *", c_type(target));
    }
    if let Some(target) = rust.strip_prefix("*mut ") {
        return format!("{} *", c_type(target));
    }
    if let Some(parameter) = rust.strip_prefix("Option<unsafe extern \"C\" fn(") {
        let parameter = c_type(parameter.trim_end_matches(")>"));
        return format!("__typeof__(void (*)({parameter}))");
    }
    let plain = match rust {
        "" | "c_void" => "void",
        "c_char" => "char",
        "c_int" => "int",
        "c_uint" => "unsigned",
        "f32" => "float",
        "f64" => "double",
        "i32" => "int32_t",
        "i64" => "int64_t",
        "u8" => "uint8_t",
        "u32" => "uint32_t",
        "u64" => "uint64_t",
        "usize" => "size_t",
        own => own,
    };
    plain.to_owned()
}

/// The text from each `start` to the next `end`.
fn items<'a>(source: &'a str, start: &'a str, end: char) -> impl Iterator<Item = &'a str> {
    let pieces = source.split(start).skip(1);
    pieces.map(move |piece| piece.split(end).next().unwrap())
}

/// The names and C types of "a: A, pub b: B".
fn fields(list: &str) -> impl Iterator<Item = (&str, String)> {
    let pairs = list.split(',').filter_map(|field| field.split_once(':'));
    pairs.map(|(name, rust)| (name.trim().trim_start_matches("pub "), c_type(rust)))
}

fn as_c(sys: &str) -> String {
    let mut c = String::from("#include <ffnn.h>\n");
    c += "typedef struct ArrowSchema ArrowSchema; typedef struct ArrowArray ArrowArray;\n";
    let mut claims = Vec::new();
    let same = |left: &str, right: &str| format!("__builtin_types_compatible_p({left}, {right})");
    for item in items(sys, "pub type ", ';') {
        let (name, rust) = item.split_once('=').unwrap();
        claims.push(same(name, &c_type(rust)));
    }
    for item in items(sys, "pub const ", ';') {
        let (name, rest) = item.split_once(':').unwrap();
        claims.push(format!("{name} == {}", rest.split_once('=').unwrap().1));
    }
    for item in items(sys, "pub struct ", '}').filter(|item| !item.contains("_opaque")) {
        let (name, list) = item.split_once(" {").unwrap();
        c += &format!("struct rust_{name} {{");
        for (field, c_type) in fields(list) {
            c += &format!("{c_type} {field};");
            claims.push(same(
                &format!("__typeof__((({name} *)0)->{field})"),
                &c_type,
            ));
            claims.push(format!(
                "offsetof({name}, {field}) == offsetof(struct rust_{name}, {field})"
            ));
        }
        c += "};\n";
        claims.push(format!("sizeof({name}) == sizeof(struct rust_{name})"));
    }
    for item in items(sys, "pub fn ", ';') {
        let (name, rest) = item.split_once('(').unwrap();
        let (list, result) = rest.split_once(')').unwrap();
        let parameters: Vec<_> = fields(list).map(|(_, c_type)| c_type).collect();
        let parameters = c_type(&parameters.join(","));
        let result = c_type(&result.replace("->", ""));
        claims.push(same(
            &format!("__typeof__({name})"),
            &format!("{result}({parameters})"),
        ));
    }
    for claim in claims {
        c += &format!("_Static_assert({claim}, \"sys.rs differs\");\n");
    }
    c
}

fn compile(c: &str) -> Result<(), String> {
    let mut compiler = Command::new("cc")
        .args(["-std=c11", "-fsyntax-only", "-xc", "-"])
        .arg(concat!(
            "-I",
            env!("CARGO_MANIFEST_DIR"),
            "/../../../include"
        ))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("a C compiler named cc");
    let mut input = compiler.stdin.take().unwrap();
    input.write_all(c.as_bytes()).unwrap();
    drop(input);
    let output = compiler.wait_with_output().unwrap();
    match output.status.success() {
        true => Ok(()),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

#[test]
fn declarations_match_the_header() {
    if let Err(errors) = compile(&as_c(SYS)) {
        panic!("{errors}");
    }
}

#[test]
fn a_wrong_declaration_is_caught() {
    for (right, wrong) in [
        ("rows: usize", "rows: u32"),
        ("input: *const f64", "input: *mut f64"),
        ("pub threads: i32", "pub threads: u32"),
        ("    pub route: u32,\n", ""),
        (
            "FFNN_ERR_IO: ffnn_status = 3",
            "FFNN_ERR_IO: ffnn_status = 4",
        ),
    ] {
        let errors = compile(&as_c(&SYS.replacen(right, wrong, 1))).unwrap_err();
        assert!(errors.contains("sys.rs differs"), "{wrong}: {errors}");
    }
}

#[test]
fn every_function_and_constant_is_declared() {
    let last_word = |text: &str| text.rsplit([' ', '*']).next().unwrap().to_owned();
    let functions =
        items(HEADER, "\nFFNN_API ", '(').map(|item| format!("fn {}(", last_word(item)));
    let constants = items(HEADER, "\n    FFNN_", ' ').map(|item| format!("const FFNN_{item}:"));
    let expected: Vec<_> = functions.chain(constants).collect();
    assert!(expected.len() > 50);
    let missing: Vec<_> = expected
        .iter()
        .filter(|item| !SYS.contains(*item))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_crate_has_the_librarys_version() {
    assert_eq!(ffnn::version(), env!("CARGO_PKG_VERSION"));
}
