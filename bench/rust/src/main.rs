//! ffnn-bench MODEL.onnx INPUT.npy ROWS THREADS SECONDS PEER.onnx TOLERANCE
//!
//! Times the ffnn crate, the C API and tract, in turns, on batches that change from call to call.
//! Prints one line of JSON: for each contestant, the seconds that a call took in each round.

use std::cell::RefCell;
use std::hint::black_box;
use std::time::{Duration, Instant};

use ffnn::{Model, Session, SessionOptions, Threads};
use serde_json::{json, Map};
use tract_linalg::multithread::{set_default_executor, Executor};
use tract_onnx::prelude::*;
use tract_onnx::tract_hir::internal::{bail, ensure};

const TURN: Duration = Duration::from_millis(1);
const FEWEST_ROUNDS: usize = 3;

/// Scores the batch with the given index.
type Contestant<'a> = Box<dyn FnMut(usize) + 'a>;

type RawRun<T> = unsafe extern "C" fn(
    *mut ffnn::sys::ffnn_session,
    *const T,
    usize,
    usize,
    *mut f32,
    usize,
) -> ffnn::sys::ffnn_status;

/// A type of input, with the calls that take it.
trait Number: Datum + Copy {
    const RUN: fn(&mut Session, &[Self], &mut [f32]) -> ffnn::Result<()>;
    const RAW_RUN: RawRun<Self>;
    fn read(bytes: &[u8]) -> Self;
}

impl Number for f32 {
    const RUN: fn(&mut Session, &[Self], &mut [f32]) -> ffnn::Result<()> = Session::run;
    const RAW_RUN: RawRun<Self> = ffnn::sys::ffnn_run_strided;
    fn read(bytes: &[u8]) -> Self {
        Self::from_le_bytes(bytes.try_into().unwrap())
    }
}

impl Number for i64 {
    const RUN: fn(&mut Session, &[Self], &mut [f32]) -> ffnn::Result<()> = Session::run_i64;
    const RAW_RUN: RawRun<Self> = ffnn::sys::ffnn_run_int64;
    fn read(bytes: &[u8]) -> Self {
        Self::from_le_bytes(bytes.try_into().unwrap())
    }
}

/// The rows are reused if they are too few.
fn read_batches<T: Number>(bytes: &[u8], rows: usize, width: usize) -> Vec<Vec<T>> {
    let numbers = bytes.chunks_exact(size_of::<T>());
    let count = (numbers.len() / width / rows).clamp(2, 256);
    let mut numbers = numbers.map(T::read).cycle();
    (0..count)
        .map(|_| numbers.by_ref().take(rows * width).collect())
        .collect()
}

/// tract at its best: optimised for this row count, with its state and input tensors made once.
fn tract<T: Number>(
    path: &str,
    model: &Model,
    batches: &[Vec<T>],
    tolerance: f32,
) -> TractResult<Contestant<'static>> {
    let rows = batches[0].len() / model.input_width();
    let graph = tract_onnx::onnx().model_for_path(path)?.into_typed()?;
    let sizes = [(graph.symbols.sym("batch"), TDim::from(rows))];
    let graph = graph.set_symbols(&sizes.into())?;

    let mut inputs = vec![TVec::<TValue>::new(); batches.len()];
    for (index, port) in model.inputs().iter().enumerate() {
        let fact = graph.input_fact(index)?;
        let Some(shape) = fact.shape.as_concrete() else {
            bail!("input {index} has a dimension other than \"batch\"");
        };
        for (tensors, batch) in inputs.iter_mut().zip(batches) {
            let rows = batch.chunks(model.input_width());
            let numbers: Vec<T> = rows
                .flat_map(|row| &row[port.columns.clone()])
                .copied()
                .collect();
            let tensor = Tensor::from_shape(shape, &numbers)?;
            tensors.push(
                tensor
                    .cast_to_dt(fact.datum_type)?
                    .into_owned()
                    .into_arc_tensor()
                    .into_tvalue(),
            );
        }
    }
    let mut state = graph.into_optimized()?.into_runnable()?.spawn()?;

    let mut ours = vec![0.0; rows * model.output_width()];
    T::RUN(&mut model.session()?, &batches[0], &mut ours)?;
    let ours = Tensor::from_shape(&[rows, model.output_width()], &ours)?;
    let mut theirs = state.run(inputs[0].clone())?;
    theirs.retain(|output| output.datum_type() == f32::datum_type());
    let theirs = Tensor::stack_tensors(1, &theirs)?;
    let (ours, theirs) = (
        ours.into_plain_array::<f32>()?,
        theirs.into_plain_array::<f32>()?,
    );
    let agrees = |(a, b): (&f32, &f32)| (a - b).abs() <= tolerance * (1.0 + b.abs());
    assert!(
        ours.len() == theirs.len() && ours.iter().zip(&theirs).all(agrees),
        "tract disagrees"
    );

    Ok(Box::new(move |batch| {
        black_box(state.run(inputs[batch].clone()).unwrap());
    }))
}

/// Seconds a call, for each contestant and round.
fn race(contestants: &mut [(&str, Contestant)], batches: usize, seconds: f64) -> Vec<Vec<f64>> {
    let mut next = (0..batches).cycle();
    let mut time = |contestant: &mut Contestant, calls: usize| {
        let start = Instant::now();
        next.by_ref().take(calls).for_each(contestant);
        start.elapsed()
    };
    // Finding how many calls fill a turn also warms each contestant up.
    let mut calls = vec![1; contestants.len()];
    for ((_, contestant), calls) in contestants.iter_mut().zip(&mut calls) {
        time(contestant, 1);
        while time(contestant, *calls) < TURN {
            *calls *= 2;
        }
    }
    let mut times = vec![Vec::new(); contestants.len()];
    let start = Instant::now();
    while times[0].len() < FEWEST_ROUNDS || start.elapsed().as_secs_f64() < seconds {
        // Ours swap places, so that neither always finds the cache as tract left it.
        let mut order: Vec<usize> = (0..contestants.len()).collect();
        if times[0].len() % 2 == 1 {
            order.swap(0, 1);
        }
        for index in order {
            let elapsed = time(&mut contestants[index].1, calls[index]);
            times[index].push(elapsed.as_secs_f64() / calls[index] as f64);
        }
    }
    times
}

fn main() -> TractResult<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Ok(arguments) = <[String; 7]>::try_from(arguments) else {
        bail!("usage: ffnn-bench MODEL.onnx INPUT.npy ROWS THREADS SECONDS PEER.onnx TOLERANCE");
    };
    // A .npy file of version 1.
    let bytes = std::fs::read(&arguments[1])?;
    let start = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    let header = String::from_utf8_lossy(&bytes[10..start]);
    ensure!(header.contains("False"), "the input is not in C order");
    if header.contains("<i8") {
        return compare::<i64>(&arguments, &bytes[start..]);
    }
    ensure!(header.contains("<f4"), "the input is not float32 or int64");
    compare::<f32>(&arguments, &bytes[start..])
}

fn compare<T: Number>(arguments: &[String; 7], input: &[u8]) -> TractResult<()> {
    let [path, _, rows, threads, seconds, peer_path, tolerance] = arguments;
    let (rows, threads): (usize, u16) = (rows.parse()?, threads.parse()?);
    let model = Model::load(path)?;
    let batches = &read_batches::<T>(input, rows, model.input_width());

    let options = SessionOptions {
        threads: Threads::Count(threads),
        ..Default::default()
    };
    // One session for both, so that they have the same memory and workers.
    let session = &RefCell::new(model.session_with(options)?);
    let mut safe_output = vec![0.0; rows * model.output_width()];
    let mut raw_output = safe_output.clone();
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
    let mut contestants: Vec<(&str, Contestant)> = vec![
        ("ffnn", Box::new(through_crate)),
        ("ffnn-c", Box::new(through_c)),
    ];

    if threads > 1 {
        set_default_executor(Executor::multithread(threads.into()));
    }
    match tract(peer_path, &model, batches, tolerance.parse()?) {
        Ok(contestant) => contestants.push(("tract", contestant)),
        Err(error) => eprintln!("tract is left out: {error:#}"),
    }

    let times = race(&mut contestants, batches.len(), seconds.parse()?);
    let names = contestants.iter().map(|(name, _)| name.to_string());
    let result: Map<_, _> = names
        .zip(times.iter().map(|times| json!({ "times": times })))
        .collect();
    println!("{}", json!(result));
    Ok(())
}
