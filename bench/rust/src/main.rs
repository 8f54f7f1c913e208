//! ffnn-bench MODEL.onnx INPUT.npy ROWS THREADS SECONDS PEER.onnx TOLERANCE
//!
//! Times the ffnn crate, the C API and the peers, in turns, on batches that change from call to
//! call. `ORT_DYLIB_PATH` names ONNX Runtime's library. Prints one line of JSON: for each
//! contestant, the seconds that a call took in each round.

mod inputs;
mod peers;
mod race;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::hint::black_box;

use ffnn::{ColumnKind, Model, Session, SessionOptions, Threads};
use serde_json::{json, Map};
use tract_onnx::prelude::TractResult;
use tract_onnx::tract_hir::internal::{bail, ensure};

use inputs::{read_batches, table_of, Cells, Number};
use peers::Course;
use race::Contestant;

fn main() -> TractResult<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, input_path, rows, threads, seconds, peer_path, tolerance] = &arguments[..] else {
        bail!("usage: ffnn-bench MODEL.onnx INPUT.npy ROWS THREADS SECONDS PEER.onnx TOLERANCE");
    };
    let course = Course {
        model: &Model::load(path)?,
        peer_path,
        rows: rows.parse()?,
        threads: threads.parse()?,
        tolerance: tolerance.parse()?,
        expected: Vec::new(),
    };
    // A .npy file of version 1.
    let bytes = std::fs::read(input_path)?;
    let start = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    let header = String::from_utf8_lossy(&bytes[10..start]);
    ensure!(header.contains("False"), "the input is not in C order");
    let compare = if header.contains("<i8") {
        compare_on_matrices::<i64>
    } else if !header.contains("<f4") {
        bail!("the input is not float32 or int64");
    } else if course.model.column_kinds().contains(&ColumnKind::Text) {
        compare_on_tables
    } else {
        compare_on_matrices::<f32>
    };
    compare(course, &bytes[start..], seconds.parse()?)
}

fn session_for(model: &Model, threads: u16) -> ffnn::Result<Session> {
    model.session_with(SessionOptions {
        threads: Threads::Count(threads),
        ..Default::default()
    })
}

fn name_of(library: &str, threads: u16) -> String {
    match threads {
        1 => library.to_string(),
        threads => format!("{library}:{threads}"),
    }
}

fn report(
    course: &Course,
    mut contestants: Vec<(String, Contestant)>,
    batches: usize,
    seconds: f64,
) {
    let times = race::race(&mut contestants, batches, seconds, course.threads > 1);
    let names = contestants.into_iter().map(|(name, _)| name);
    let result: Map<_, _> = names
        .zip(times.iter().map(|times| json!({ "times": times })))
        .collect();
    println!("{}", json!(result));
}

fn compare_on_matrices<T: Number>(
    mut course: Course,
    input: &[u8],
    seconds: f64,
) -> TractResult<()> {
    let (model, rows) = (course.model, course.rows);
    let batches = &read_batches::<T>(input, rows, model.input_width());
    // One session for both, so that they have the same memory and workers.
    let session = &RefCell::new(session_for(model, course.threads)?);
    course.expected = vec![0.0; rows * model.output_width()];
    T::RUN(&mut session.borrow_mut(), &batches[0], &mut course.expected)?;

    let (mut safe_output, mut raw_output) = (course.expected.clone(), course.expected.clone());
    let through_crate = move |batch: usize| {
        T::RUN(&mut session.borrow_mut(), &batches[batch], &mut safe_output).unwrap()
    };
    let through_c = move |batch: usize| {
        let (input, output) = (batches[batch].as_ptr(), raw_output.as_mut_ptr());
        // SAFETY: the batch and the output each hold `rows` rows.
        let status =
            unsafe { T::RAW_RUN(session.borrow_mut().as_mut_ptr(), input, 0, rows, output, 0) };
        assert_eq!(status, ffnn::sys::FFNN_OK);
    };
    let mut contestants: Vec<(String, Contestant)> = vec![
        (name_of("ffnn", course.threads), Box::new(through_crate)),
        (name_of("ffnn-c", course.threads), Box::new(through_c)),
    ];
    contestants.extend(peers::onnxruntime(&course, batches)?);
    for threads in BTreeSet::from([1, course.threads]) {
        match peers::tract(&course, batches, threads) {
            Ok(contestant) => contestants.push((name_of("tract", threads), contestant)),
            Err(error) => eprintln!("tract is left out: {error:#}"),
        }
    }
    report(&course, contestants, batches.len(), seconds);
    Ok(())
}

/// For a model with text, each of whose inputs is one column. tract has no encoders.
fn compare_on_tables(mut course: Course, input: &[u8], seconds: f64) -> TractResult<()> {
    let (model, width) = (course.model, course.model.input_width());
    let names: Vec<String> = model.inputs().into_iter().map(|port| port.name).collect();
    let categories: Vec<_> = (0..width).map(|column| model.categories(column)).collect();
    let categories = &*categories.leak(); // ort takes only static texts
    let batches = read_batches::<f32>(input, course.rows, width);
    let tables: Vec<_> = batches
        .iter()
        .map(|batch| table_of(model, categories, batch))
        .collect();

    let mut session = session_for(&model.with_columns(&names)?, course.threads)?;
    let mut score = |batch: usize| {
        let columns = tables[batch].iter().map(Cells::column);
        let named: Vec<_> = names.iter().map(String::as_str).zip(columns).collect();
        session.score_columns(&named).unwrap()
    };
    course.expected = score(0);
    let through_crate = move |batch| drop(black_box(score(batch)));
    let mut contestants: Vec<(String, Contestant)> =
        vec![(name_of("ffnn", course.threads), Box::new(through_crate))];
    contestants.extend(peers::onnxruntime_on_tables(&course, &tables));
    report(&course, contestants, tables.len(), seconds);
    Ok(())
}
