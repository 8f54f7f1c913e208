// The C++ header: what it adds to the C calls.
#include <array>
#include <cmath>
#include <cstring>
#include <ffnn.hpp>
#include <fstream>
#include <iterator>
#include <type_traits>

extern "C" {
#include "support/arrow.h"
}

static_assert(std::is_copy_constructible_v<ffnn::Model> &&
              !std::is_copy_constructible_v<ffnn::Session>);
static_assert(std::is_nothrow_move_assignable_v<ffnn::Session> &&
              std::is_nothrow_move_constructible_v<ffnn::Table>);

using Floats = std::vector<float>;
using namespace std::string_literals;

#define assert_throws(statement, expected, words)                                                  \
    do {                                                                                           \
        ffnn_status status_ = FFNN_OK;                                                             \
        std::string message_;                                                                      \
        try {                                                                                      \
            (void)(statement);                                                                     \
        } catch (const ffnn::Error &error) {                                                       \
            status_ = error.status();                                                              \
            message_ = error.what();                                                               \
        }                                                                                          \
        assert_int_equal(status_, expected);                                                       \
        if (message_.find(words) == std::string::npos)                                             \
            assert_string_equal(message_.c_str(), words);                                          \
    } while (0)
#define assert_bad(statement, words) assert_throws(statement, FFNN_ERR_ARGUMENT, words)

// relu(a + 2b, 1 - b)
static ffnn::Model small()
{
    return ffnn::Builder()
        .input(2, "x")
        .dense(2, 2, Floats{1, 0, 2, -1}, Floats{0, 1})
        .activation("relu")
        .build();
}

static std::vector<char> contents(const std::string &path)
{
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

static void test_a_session_outlives_its_model_and_takes_each_type(void **)
{
    ffnn::Session session(small(), {.threads = 2, .route = FFNN_ROUTE_BLAS});
    const Floats expected = {7, 0, 0, 3};
    assert_int_equal(session.threads(), 2);
    assert_true(session.score(Floats{1, 3, 1, -2}) == expected);
    assert_true(session.score(std::array{1.0, 3.0, 1.0, -2.0}) == expected);
    assert_true(session.score(std::vector<std::int64_t>{1, 3, 1, -2}) == expected);
    assert_true(session.score(Floats{}).empty());
    assert_int_equal(ffnn_session_layer_routes(session.get(), 0), FFNN_DENSE_SGEMM);

    ffnn::Session lean(small(), {.max_tile_rows = 1});
    assert_true(lean.memory_bytes() < ffnn::Session(small()).memory_bytes());
    session = std::move(lean);
    assert_true(session.threads() == 1 && session.score(Floats{1, 3, 1, -2}) == expected);
    // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move): it only throws
    assert_bad(lean.score(Floats{1, 2}), "rows");
}

static void test_wrong_lengths_throw_and_write_nothing(void **)
{
    ffnn::Session session(small());
    Floats output = {9, 9};
    assert_bad(session.run(Floats{1, 2, 3}, output),
               "input has 3 numbers, which is not whole rows of 2");
    assert_bad(session.run(Floats{1, 2, 3, 4}, output),
               "output has 2 numbers, but must have 2 x 2");
    assert_bad(session.run(output, output), "overlaps");
    assert_true(output == Floats({9, 9}));
    assert_bad(ffnn::Builder().input(2).dense(2, 2, output), "weights has 2 numbers");
    assert_bad(ffnn::Builder().input(2).dense(2, 1, output, output), "bias has 2 numbers");
}

static void test_the_librarys_failures_throw(void **)
{
    assert_throws(ffnn::Model::load("no such file"), FFNN_ERR_IO, "no such file");
    assert_throws(ffnn::Model::from_bytes(std::as_bytes(std::span("no model"))), FFNN_ERR_FORMAT,
                  "");
    assert_bad(ffnn::Session(small(), {.threads = -2}), "threads is -2");
    assert_bad(small().select({"nothing"}), "'nothing'");
    assert_bad(small().select({"z1\0more"s}), "NUL");
    assert_bad(ffnn::Model::load(TESTS_FOLDER "/cases/metadata.onnx\0more"s), "NUL");
}

static void test_models_made_from_models(void **)
{
    const ffnn::Model model =
        small().with_columns({"a", "b"}).with_classes(0, FFNN_RULE_LARGEST, {"no", "yes"});
    assert_true(ffnn::Session(model.select({"z1"})).score(Floats{1, 3}) == Floats({7, -2}));
    assert_true(model.bind_columns({"id", "B", "a"}) == std::vector<std::size_t>({2, 1}));
    assert_true(model.column_name(1) == "b" && model.label(0, 1) == "yes" &&
                small().label(0, 1).empty());
    assert_true(model.with_threshold(0, 0.25).outputs().at(0).threshold == 0.25);
    assert_int_equal(model.with_precision(FFNN_PRECISION_INT8).precision(), FFNN_PRECISION_INT8);

    assert_true(ffnn::Session(model.jacobian()).score(Floats{5, -1}) ==
                Floats({3, 2, 1, 2, 0, -1}));
    assert_true(ffnn::Session(model.jacobian({1})).score(Floats{5, -1}) == Floats({2, 0, -1}));
    assert_true(model.jacobian({0}).output_width() == 3);

    std::array<std::int32_t, 2> classes{};
    model.classify(0, Floats{7, 0, 0, 3}, classes);
    assert_true(classes[0] == 0 && classes[1] == 1);
    assert_bad(model.classify(0, Floats{7, 0}, classes), "classes has 2 numbers");
    assert_bad(small().classify(0, Floats{7, 0}, {}), "no decision rule");
}

static void test_loading_saving_and_describing(void **)
{
    const std::filesystem::path copy = "test_cpp.onnx";
    ffnn::Model::load(TESTS_FOLDER "/cases/metadata.onnx").save(copy);
    const ffnn::Model loaded = ffnn::Model::load(copy);
    std::filesystem::remove(copy);
    assert_true(loaded.version() == std::int64_t{1} << 40 && loaded.description() == "Churn");
    assert_true(loaded.metadata().size() == 2 && loaded.metadata().at("owner") == "Zo\xC3\xAB");
    assert_string_equal(ffnn_model_metadata(loaded.get(), "empty"), "");
    assert_null(ffnn_model_metadata(loaded.get(), "absent"));

    const ffnn::Model model = ffnn::Model::from_bytes(small().to_bytes(), {.select = {"z1", "a1"}});
    assert_true(ffnn::Session(model).score(Floats{1, 3}) == Floats({7, -2, 7, 0}));
    assert_true(model.parameter_count() == 6 && model.memory_bytes() > 6 * sizeof(float));
    assert_string_equal(model.inputs().at(0).name, "x");
    assert_string_equal(model.layers().at(0).activation, "relu");

    const std::string folder = TESTS_FOLDER "/models/torch-all-defaults-batch1/";
    const std::vector<char> graph = contents(folder + "model.onnx"),
                            data = contents(folder + "model.onnx.data");
    const std::array files = {ffnn_external_file{"model.onnx.data", data.data(), data.size()}};
    assert_true(ffnn::Model::from_bytes(std::as_bytes(std::span(graph)), {.external_files = files})
                    .to_bytes() == ffnn::Model::load(folder + "model.onnx").to_bytes());
    assert_int_equal(ffnn::Model::load(TESTS_FOLDER
                                       "/models/safetensors-sequential/model.safetensors",
                                       {.layers = "0,relu,2,relu,4,relu,6,relu,8,relu,10"})
                         .layers()
                         .size(),
                     6);
}

static void test_a_table_outlives_its_session(void **)
{
    const double a[] = {1, NAN}, b[] = {3, 0};
    arrow_column *columns[] = {arrow_named("b", arrow_plain("g", 2, b, sizeof b)),
                               arrow_named("a", arrow_plain("g", 2, a, sizeof a))};
    const arrow_column *batch = arrow_table(2, columns);
    ffnn::Table table = [&] {
        ffnn::Session session(small().with_columns({"a", "b"}));
        return ffnn::Table(session, batch->schema);
    }();
    Floats scores(4);
    std::array<std::uint8_t, 2> is_bad{};
    table.run(batch->array, scores, is_bad);
    assert_true(scores[0] == 7 && !is_bad[0] && is_bad[1]);
    assert_true(table.explain_row(batch->array, 1).starts_with("column 'a' holds a missing value"));
    assert_bad(table.run(batch->array, std::span(scores).first(2)), "scores has 2 numbers");
    assert_bad(table.run(batch->array, scores, std::span(is_bad).first(1)), "is_bad has 1 numbers");
    arrow_free_all();
}

int main()
{
    const CMUnitTest tests[] = {
        cmocka_unit_test(test_a_session_outlives_its_model_and_takes_each_type),
        cmocka_unit_test(test_wrong_lengths_throw_and_write_nothing),
        cmocka_unit_test(test_the_librarys_failures_throw),
        cmocka_unit_test(test_models_made_from_models),
        cmocka_unit_test(test_loading_saving_and_describing),
        cmocka_unit_test(test_a_table_outlives_its_session),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
