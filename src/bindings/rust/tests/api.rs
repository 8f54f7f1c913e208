use std::path::PathBuf;
use std::{fs, thread};

use ffnn::{
    Builder, Column, ColumnKind, ErrorKind, LabelType, Layout, LoadOptions, Model, Result, Route,
    Rule, Session, SessionOptions, Threads,
};

fn corpus(file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../../tests/models", file]
        .iter()
        .collect()
}

/// The numbers of a float32 .npy file.
fn numbers(file: &str) -> Vec<f32> {
    let bytes = fs::read(corpus(file)).unwrap();
    let start = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    assert!(String::from_utf8_lossy(&bytes[..start]).contains("'<f4', 'fortran_order': False"));
    let words = bytes[start..].chunks_exact(4);
    words
        .map(|word| f32::from_le_bytes(word.try_into().unwrap()))
        .collect()
}

fn assert_close(actual: &[f32], expected: &[f32]) {
    assert_eq!(actual.len(), expected.len());
    for (a, e) in actual.iter().zip(expected) {
        assert!((a - e).abs() <= 2e-5 * (1.0 + e.abs()), "{a} should be {e}");
    }
}

fn assert_scores_case(model: &Model, case: &str) -> Result<()> {
    let scores = model
        .session()?
        .score(&numbers(&format!("{case}/input.npy")))?;
    assert_close(&scores, &numbers(&format!("{case}/expected.npy")));
    Ok(())
}

/// (a, b) -> (a + 3b, 2a + 4b, 10)
fn small() -> Result<Model> {
    let weights = [1.0, 3.0, 2.0, 4.0, 0.0, 0.0];
    let mut builder = Builder::new()?;
    builder.input(2)?.dense(
        2,
        3,
        &weights,
        Layout::OutputsByInputs,
        Some(&[0.0, 0.0, 10.0]),
    )?;
    builder.build()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Argument);
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn a_classifier_gives_scikit_learns_scores_and_labels() -> Result<()> {
    let case = "sklearn-strings-minmax-nozipmap";
    let model = Model::load(corpus(case).join("model.onnx"))?;
    assert_scores_case(&model, case)?;

    let scores = model
        .session()?
        .score(&numbers(&format!("{case}/input.npy")))?;
    let mut classes = vec![0; scores.len() / model.output_width()];
    model.classify(0, &scores, &mut classes)?;
    let port = &model.outputs()[0];
    assert_eq!(
        (port.rule, port.label_type),
        (Rule::Largest, LabelType::String)
    );
    let expected = fs::read_to_string(corpus(case).join("expected_labels.txt")).unwrap();
    assert!(classes
        .iter()
        .map(|&class| &port.labels[class as usize])
        .eq(expected.lines()));
    Ok(())
}

#[test]
fn load_options_reach_the_library() -> Result<()> {
    let case = "safetensors-sequential";
    let layers = Some("0,relu,2,relu,4,relu,6,relu,8,relu,10");
    let options = LoadOptions {
        layers,
        ..Default::default()
    };
    let model = Model::load_with(corpus(case).join("model.safetensors"), options)?;
    assert_scores_case(&model, case)?;

    let case = "torch-all-defaults-batch1";
    let read = |name| fs::read(corpus(case).join(name)).unwrap();
    let data = read("model.onnx.data");
    let external_files = &[("model.onnx.data", &data[..])];
    let options = LoadOptions {
        external_files,
        ..Default::default()
    };
    assert_scores_case(&Model::from_bytes_with(&read("model.onnx"), options)?, case)
}

#[test]
fn a_selection_at_load_opens_a_file_with_a_sampled_output() -> Result<()> {
    let case = "../cases/wider/sampled-and-deterministic";
    let path = corpus(case).join("model.onnx");
    let refusal = Model::load(&path).unwrap_err().to_string();
    assert!(refusal.ends_with(
        "are 'deterministic'; choose with the load option 'select' (--select in the command)"
    ));
    let options = LoadOptions {
        select: &["deterministic"],
        ..Default::default()
    };
    assert_scores_case(&Model::load_with(&path, options)?, case)
}

#[test]
fn failures_have_their_kind() {
    let kind = |result: Result<Model>| result.unwrap_err().kind();
    assert_eq!(kind(Model::from_bytes(b"not a model")), ErrorKind::Format);
    assert_eq!(
        kind(Model::load(corpus("refuse-cnn/model.onnx"))),
        ErrorKind::Unsupported
    );
    assert_refused(Model::load("a\0b"), "NUL");
}

#[test]
fn names_and_labels_survive_saving() -> Result<()> {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("saved.onnx");
    assert_eq!(small()?.column_names(), None);
    let named = small()?.with_columns(&["a", "b"])?;
    named
        .with_classes(0, Rule::Largest, &["7", "8", "9"], LabelType::Integer)?
        .save(&path)?;

    let model = Model::load(&path)?;
    assert_eq!(model.column_names().unwrap(), ["a", "b"]);
    assert_eq!(model.outputs()[0].labels, ["7", "8", "9"]);
    assert_eq!(model.bind_columns(&["id", "B", "a"])?, [2, 1]);
    assert_refused(model.bind_columns(&["a"]), "b");
    let layer = &model.layers()[0];
    assert_eq!(
        (layer.inputs, layer.outputs, &*layer.activation),
        (2, 3, "identity")
    );
    Ok(())
}

#[test]
fn lengths_are_checked_before_anything_is_written() -> Result<()> {
    let model = small()?.with_classes(0, Rule::Multilabel, &[""; 0], LabelType::Integer)?;
    let mut session = model.session()?;
    let mut output = [9.0; 6];
    assert_refused(session.run(&[1.0; 3], &mut output), "not whole rows of 2");
    assert_refused(session.run(&[1.0; 6], &mut output), "must have 3 x 3");
    assert_refused(session.run_f64(&[1.0; 2], &mut output), "must have 1 x 3");
    assert_refused(
        session.run_strided(&[1.0; 4], 3, 2, &mut output, 3),
        "input has 4",
    );
    assert_refused(
        session.run_strided(&[1.0; 4], 2, 2, &mut output, 4),
        "output has 6",
    );
    assert_refused(
        session.run_strided(&[1.0; 4], 0, 9, &mut output, 3),
        "stride is 0",
    );
    assert_refused(
        session.run_strided(&[1.0; 4], 2, usize::MAX, &mut output, 3),
        "too few",
    );
    assert_eq!(output, [9.0; 6]);
    assert_refused(model.classify(0, &output, &mut [0; 2]), "must have 2 x 3");
    assert_refused(small()?.classify(0, &output, &mut [0; 2]), "no classes");
    session.run(&[], &mut [])
}

#[test]
fn strided_rows_leave_the_gaps_alone() -> Result<()> {
    let mut output = [-1.0; 7];
    small()?
        .session()?
        .run_strided(&[1.0, 0.0, f32::NAN, 0.0, 1.0], 3, 2, &mut output, 4)?;
    assert_eq!(output, [1.0, 2.0, 10.0, -1.0, 3.0, 4.0, 10.0]);
    Ok(())
}

#[test]
fn the_builder_checks_lengths_and_a_failed_step_adds_nothing() -> Result<()> {
    let layout = Layout::InputsByOutputs;
    let mut builder = Builder::new()?;
    builder.named("x").input(2)?;
    assert_refused(
        builder.named("x").dense(2, 2, &[0.0; 3], layout, None),
        "weights has 3",
    );
    assert_refused(
        builder.dense(2, 1, &[0.0; 2], layout, Some(&[])),
        "bias has 0",
    );
    assert_refused(builder.affine(2, None, Some(&[1.0]), None), "scale has 1");
    assert_refused(builder.layer_norm(2, None, Some(&[1.0]), 0.0), "bias has 1");

    builder
        .named("normal")
        .layer_norm(2, Some(&[2.0, 3.0]), None, 3.0)?;
    builder.named("cut").reading("x").activation("clip:0:4")?;
    builder
        .concatenate(&["normal", "cut"])?
        .output()?
        .reading("x")
        .output()?;
    let model = builder.build()?;
    assert_close(
        &model.session()?.score(&[3.0, 5.0])?,
        &[-1.0, 1.5, 3.0, 4.0, 3.0, 5.0],
    );
    assert_eq!(model.outputs()[1].columns, 4..6);
    assert_eq!(model.inputs()[0].name, "x");
    Ok(())
}

#[test]
fn a_files_own_metadata_is_read() -> Result<()> {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../../tests/cases/metadata.onnx"
    );
    let model = Model::load(path)?;
    assert_eq!((model.version(), &*model.description()), (1 << 40, "Churn"));
    let metadata = model.metadata();
    assert_eq!((metadata.len(), &*metadata["owner"]), (2, "Zoë"));
    assert!(small()?.metadata().is_empty());
    Ok(())
}

#[test]
fn a_lean_session_is_small_and_scores_many_rows() -> Result<()> {
    let case = "sklearn-dataframe-columns";
    let model = Model::load(corpus(case).join("model.onnx"))?;
    let options = SessionOptions {
        route: Route::Reproducible,
        ..Default::default()
    };
    let mut tall = model.session_with(options)?;
    let mut lean = model.session_with(SessionOptions {
        max_tile_rows: 1,
        ..options
    })?;
    assert!(lean.memory_bytes()? < 8000 && tall.memory_bytes()? > 8000);
    assert!(model.memory_bytes()? as u64 > 4 * model.parameter_count());
    let rows: Vec<f32> = (0..4000).map(|i| (i % 7) as f32).collect();
    assert_eq!(lean.score(&rows)?, tall.score(&rows)?);
    Ok(())
}

#[test]
fn sessions_move_between_threads_and_outlive_their_model() -> Result<()> {
    fn is_shared<T: Send + Sync + Clone>() {}
    is_shared::<Model>();
    is_shared::<ffnn::Error>();

    let options = SessionOptions {
        threads: Threads::Count(2),
        route: Route::Reproducible,
        ..Default::default()
    };
    let model = small()?;
    let sessions: Vec<Session> = (0..4)
        .map(|_| model.session_with(options))
        .collect::<Result<_>>()?;
    drop(model);
    thread::scope(|scope| {
        for mut session in sessions {
            scope.spawn(move || {
                assert_eq!(session.threads(), 2);
                let scores = session.score(&[1.0; 20_000]).unwrap();
                assert_eq!(scores, [4.0, 6.0, 10.0].repeat(10_000));
            });
        }
    });
    Ok(())
}

#[test]
fn text_is_scored_from_columns_or_codes() -> Result<()> {
    let model = Model::load(corpus("../cases/text/one-hot/model.onnx"))?;
    assert_eq!(
        model.column_kinds()[2..],
        [ColumnKind::Real, ColumnKind::Text]
    );
    assert!(model.categories(3).contains(&"Oslo".to_owned()));
    assert!(model.categories(0).is_empty());
    assert_eq!(model.category_code(3, "oslo"), ffnn::sys::FFNN_CODE_UNKNOWN);

    let csv = fs::read_to_string(corpus("../cases/text/one-hot/input.csv")).unwrap();
    let rows: Vec<Vec<_>> = csv
        .lines()
        .skip(1)
        .take(2)
        .map(|line| line.split(',').collect())
        .collect();
    let column = |j: usize| -> Vec<f32> {
        rows.iter()
            .map(|row| row[j].parse().unwrap_or(f32::NAN))
            .collect()
    };
    let (age, income, debt) = (column(0), column(1), column(2));
    let city: Vec<_> = rows.iter().map(|row| Some(row[3])).collect();
    let mut session = model.session()?;
    let scores = session.score_columns(&[
        ("city", Column::Text(&city)),
        ("age", Column::F32(&age)),
        ("income", Column::F32(&income)),
        ("debt", Column::F32(&debt)),
    ])?;
    let expected = [0.1344987, 0.8655013, 0.4114824, 0.5885176]; // The start of expected.npy.
    assert_close(&scores, &expected);

    let code = model.category_code(3, rows[0][3]) as f32;
    assert_close(
        &session.score(&[age[0], income[0], debt[0], code])?,
        &expected[..2],
    );
    Ok(())
}

#[test]
fn a_bad_table_is_an_error_that_names_the_column() -> Result<()> {
    let mut session =
        Model::load(corpus("../cases/text/one-hot-drop-first/model.onnx"))?.session()?;
    let number = Column::F64(&[1.0, 2.0]);
    for (tier, words) in [
        (
            Column::Text(&[Some("low"), Some("gold")]),
            "row 1: column 'tier' holds 'gold'",
        ),
        (
            Column::Text(&[None, Some("low")]),
            "row 0: column 'tier' holds a missing value",
        ),
        (Column::Text(&[Some("low")]), "has 1 rows"),
        (number, "column 'tier' holds numbers"),
    ] {
        let columns = [
            ("age", number),
            ("income", number),
            ("debt", number),
            ("tier", tier),
        ];
        let error = session.score_columns(&columns).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert!(session.score_columns(&[]).is_err());
    Ok(())
}

/// The model gives each id's last three digits.
#[test]
fn integers_are_exact() -> Result<()> {
    let model = Model::load(corpus("../cases/exact/hashed-id-csv/model.onnx"))?;
    assert_eq!(model.column_kinds(), [ColumnKind::Integer]);
    let (mut session, ids, mut output) = (model.session()?, [i64::MAX, 123456789], [0.0; 2]);
    session.run_i64(&ids, &mut output)?;
    assert_eq!(output, [807.0, 789.0]);
    assert_eq!(session.score_columns(&[("id", Column::I64(&ids))])?, output);
    assert_eq!(
        session.score_columns(&[("id", Column::U64(&[(1 << 53) + 1]))])?,
        [993.0]
    );
    Ok(())
}

#[test]
fn the_crate_has_the_librarys_version() {
    assert_eq!(ffnn::version(), env!("CARGO_PKG_VERSION"));
}
