/**
 * ffnn for C++20: owning handles, spans whose lengths are checked, and exceptions.
 *
 * It is all inline, on ffnn.h alone, which documents each call. get() gives a
 * handle for any call that has no method here; pass its status to ffnn::check().
 */
#ifndef FFNN_HPP
#define FFNN_HPP

#if __cplusplus < 202002L
#error "ffnn.hpp needs C++20; ffnn.h works with any standard"
#endif

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ffnn.h"

namespace ffnn
{

class Error : public std::runtime_error
{
  public:
    Error(ffnn_status status, const std::string &message) : runtime_error(message), status_(status)
    {
    }
    ffnn_status status() const noexcept
    {
        return status_;
    }

  private:
    ffnn_status status_;
};

inline void check(ffnn_status status)
{
    if (status != FFNN_OK)
        throw Error(status, ffnn_last_error());
}

using Names = std::vector<std::string>;

namespace detail
{

template <auto release> struct Deleter {
    void operator()(auto *handle) const noexcept
    {
        release(handle);
    }
};
template <class Handle, auto release> using Owner = std::unique_ptr<Handle, Deleter<release>>;

/* Calls a function whose last argument receives a new handle. */
template <class Handle> Handle *create(auto function, auto... arguments)
{
    Handle *handle = nullptr;
    check(function(arguments..., &handle));
    return handle;
}

inline const char *c_string(const std::string &text)
{
    if (text.find('\0') != std::string::npos)
        throw Error(FFNN_ERR_ARGUMENT, "a name or path holds a NUL character");
    return text.c_str();
}

inline const char *null_if_empty(const std::string &text)
{
    return text.empty() ? nullptr : c_string(text);
}

inline std::vector<const char *> c_strings(const Names &names)
{
    std::vector<const char *> pointers;
    for (const std::string &name : names)
        pointers.push_back(c_string(name));
    return pointers;
}

inline std::string_view view(const char *text)
{
    return text ? text : "";
}

inline std::size_t count_rows(const char *what, std::size_t length, std::size_t width)
{
    if (!width || length % width)
        throw Error(FFNN_ERR_ARGUMENT, what + (" has " + std::to_string(length)) +
                                           " numbers, which is not whole rows of " +
                                           std::to_string(width));
    return length / width;
}

inline void check_length(const char *what, std::size_t length, std::size_t rows, std::size_t width)
{
    if (count_rows(what, length, width) != rows)
        throw Error(FFNN_ERR_ARGUMENT, what + (" has " + std::to_string(length)) +
                                           " numbers, but must have " + std::to_string(rows) +
                                           " x " + std::to_string(width));
}

} // namespace detail

struct LoadOptions {
    /** For safetensors, such as "fc1,relu,fc2,softmax". */
    std::string layers = {};
    /** Used in place of files on disk. */
    std::span<const ffnn_external_file> external_files = {};
    /** Values to output in place of the file's own. */
    Names select = {};
};

/** A network. It is immutable, so threads may share it; a copy shares the handle. Views, and the
 * pointers in info structs, last as long as any copy. */
class Model
{
  public:
    /** Takes over a handle from the C API. */
    explicit Model(ffnn_model *handle) : handle_(handle, ffnn_model_free)
    {
    }
    const ffnn_model *get() const noexcept
    {
        return handle_.get();
    }

    static Model load(const std::filesystem::path &path, const LoadOptions &options = {})
    {
        return load_by(options, ffnn_model_load, detail::c_string(path.native()));
    }
    static Model from_bytes(std::span<const std::byte> bytes, const LoadOptions &options = {})
    {
        return load_by(options, ffnn_model_load_memory, bytes.data(), bytes.size());
    }
    void save(const std::filesystem::path &path) const
    {
        check(ffnn_model_save(get(), detail::c_string(path.native())));
    }
    std::vector<std::byte> to_bytes() const
    {
        void *data = nullptr;
        std::size_t length = 0;
        check(ffnn_model_save_memory(get(), &data, &length));
        const detail::Owner<std::byte, ffnn_buffer_free> bytes(static_cast<std::byte *>(data));
        return {bytes.get(), bytes.get() + length};
    }

    [[nodiscard]] Model select(const Names &names) const
    {
        return derive(ffnn_model_select, detail::c_strings(names).data(), names.size());
    }
    [[nodiscard]] Model with_columns(const Names &names) const
    {
        return derive(ffnn_model_with_columns, detail::c_strings(names).data(), names.size());
    }
    [[nodiscard]] Model with_classes(std::size_t output, ffnn_rule rule, const Names &labels = {},
                                     ffnn_label_type type = FFNN_LABELS_STRING) const
    {
        return derive(ffnn_model_with_classes, output, rule, detail::c_strings(labels).data(),
                      labels.size(), type);
    }
    [[nodiscard]] Model with_threshold(std::size_t output, double threshold) const
    {
        return derive(ffnn_model_with_threshold, output, threshold);
    }
    [[nodiscard]] Model with_precision(ffnn_precision wanted) const
    {
        return derive(ffnn_model_with_precision, wanted);
    }

    /** Also gives the derivatives of those output columns, or of all, by every input column. */
    [[nodiscard]] Model jacobian(const std::vector<std::size_t> &columns = {}) const
    {
        return derive(ffnn_model_jacobian, columns.empty() ? nullptr : columns.data(),
                      columns.size());
    }

    std::size_t input_width() const noexcept
    {
        return ffnn_model_input_width(get());
    }
    std::size_t output_width() const noexcept
    {
        return ffnn_model_output_width(get());
    }
    std::uint64_t parameter_count() const noexcept
    {
        return ffnn_model_parameter_count(get());
    }
    ffnn_precision precision() const noexcept
    {
        return ffnn_model_precision(get());
    }
    std::int64_t version() const noexcept
    {
        return ffnn_model_version(get());
    }
    std::string_view description() const
    {
        return detail::view(ffnn_model_description(get()));
    }
    std::map<std::string, std::string, std::less<>> metadata() const
    {
        std::map<std::string, std::string, std::less<>> entries;
        for (std::size_t i = 0; i < ffnn_model_metadata_count(get()); i++)
            entries.emplace(ffnn_model_metadata_key(get(), i), ffnn_model_metadata_value(get(), i));
        return entries;
    }
    std::size_t memory_bytes() const
    {
        std::size_t bytes = 0;
        check(ffnn_model_bytes(get(), &bytes));
        return bytes;
    }

    std::vector<ffnn_port_info> inputs() const
    {
        return describe(ffnn_model_input_count, ffnn_model_input);
    }
    std::vector<ffnn_port_info> outputs() const
    {
        return describe(ffnn_model_output_count, ffnn_model_output);
    }
    std::vector<ffnn_layer_info> layers() const
    {
        return describe(ffnn_model_layer_count, ffnn_model_layer);
    }
    /** Empty if the model has none; as is label(). */
    std::string_view column_name(std::size_t column) const
    {
        return detail::view(ffnn_model_column_name(get(), column));
    }
    std::string_view label(std::size_t output, std::size_t index) const
    {
        return detail::view(ffnn_model_label(get(), output, index));
    }
    std::int32_t category_code(std::size_t column, std::string_view text) const noexcept
    {
        return ffnn_model_category_code(get(), column, text.data(), text.size());
    }
    /** For each input column, its index in `header`. */
    std::vector<std::size_t> bind_columns(const Names &header) const
    {
        std::vector<std::size_t> positions(input_width());
        check(ffnn_model_bind_columns(get(), detail::c_strings(header).data(), header.size(),
                                      positions.data()));
        return positions;
    }

    /** Applies one output's rule to the whole output matrix of a run. Allocates nothing. */
    void classify(std::size_t output, std::span<const float> scores,
                  std::span<std::int32_t> classes) const
    {
        const ffnn_port_info port = describe(ffnn_model_output, output);
        const std::size_t rows = detail::count_rows("scores", scores.size(), output_width());
        if (port.rule != FFNN_RULE_NONE) /* or else the library says why not */
            detail::check_length("classes", classes.size(), rows, port.classes_per_row);
        check(ffnn_classify(get(), output, scores.data(), rows, classes.data()));
    }

  private:
    static Model load_by(const LoadOptions &options, auto function, auto... source)
    {
        const std::vector<const char *> selected = detail::c_strings(options.select);
        ffnn_load_options plain = FFNN_LOAD_OPTIONS_INIT;
        plain.layers = detail::null_if_empty(options.layers);
        plain.external_files = options.external_files.data();
        plain.external_file_count = static_cast<std::uint32_t>(options.external_files.size());
        plain.select = selected.data();
        plain.select_count = selected.size();
        return Model(detail::create<ffnn_model>(function, source..., &plain));
    }
    Model derive(auto function, auto... arguments) const
    {
        return Model(detail::create<ffnn_model>(function, get(), arguments...));
    }
    template <class Info> using Describer = ffnn_status(const ffnn_model *, std::size_t, Info *);
    template <class Info> Info describe(Describer<Info> *function, std::size_t index) const
    {
        Info info{};
        info.size = sizeof info;
        check(function(get(), index, &info));
        return info;
    }
    template <class Info>
    std::vector<Info> describe(std::size_t (*count)(const ffnn_model *),
                               Describer<Info> *function) const
    {
        std::vector<Info> infos;
        for (std::size_t i = 0; i < count(get()); i++)
            infos.push_back(describe(function, i));
        return infos;
    }

    std::shared_ptr<ffnn_model> handle_;
};

/** As ffnn_session_options. Name the fields that you set: {.threads = 4}. */
struct SessionOptions {
    std::int32_t threads = 1;
    ffnn_route route = FFNN_ROUTE_AUTOMATIC;
    std::uint32_t max_tile_rows = 0;
};

/** Scratch memory and workers for running a model; one caller at a time. */
class Session
{
  public:
    explicit Session(Model model, const SessionOptions &options = {}) : model_(std::move(model))
    {
        ffnn_session_options plain = FFNN_SESSION_OPTIONS_INIT;
        plain.threads = options.threads;
        plain.route = options.route;
        plain.max_tile_rows = options.max_tile_rows;
        handle_.reset(detail::create<ffnn_session>(ffnn_session_create, model_.get(), &plain));
    }
    ffnn_session *get() noexcept
    {
        return handle_.get();
    }
    const Model &model() const noexcept
    {
        return model_;
    }

    /** Scores the rows of `input` into those of `output`. Allocates nothing, unless it throws. */
    void run(std::span<const float> input, std::span<float> output)
    {
        run_by(ffnn_run_strided, input, output);
    }
    void run(std::span<const double> input, std::span<float> output)
    {
        run_by(ffnn_run_double, input, output);
    }
    void run(std::span<const std::int64_t> input, std::span<float> output)
    {
        run_by(ffnn_run_int64, input, output);
    }
    /** As run(), into a new vector. */
    template <class Numbers> std::vector<float> score(const Numbers &input)
    {
        const std::size_t rows =
            detail::count_rows("input", std::size(input), model_.input_width());
        std::vector<float> output(rows * model_.output_width());
        run(input, output);
        return output;
    }

    std::size_t threads() const noexcept
    {
        return ffnn_session_threads(handle_.get());
    }
    std::size_t memory_bytes() const
    {
        std::size_t bytes = 0;
        check(ffnn_session_bytes(handle_.get(), &bytes));
        return bytes;
    }

  private:
    void run_by(auto function, auto input, std::span<float> output)
    {
        const std::size_t rows = detail::count_rows("input", input.size(), model_.input_width());
        detail::check_length("output", output.size(), rows, model_.output_width());
        check(function(get(), input.data(), 0, rows, output.data(), 0));
    }

    Model model_;
    detail::Owner<ffnn_session, ffnn_session_free> handle_;
};

/** An Arrow table's columns, bound to a session, which it keeps alive and shares one caller with.
 */
class Table
{
  public:
    /** Without `positions`, columns are found by name or, if the model has none, taken in order. */
    Table(Session &session, const ArrowSchema &schema, std::span<const std::size_t> positions = {})
        : handle_(detail::create<ffnn_table>(ffnn_table_bind, session.get(), &schema,
                                             positions.empty() ? nullptr : positions.data(),
                                             positions.size())),
          output_width_(session.model().output_width())
    {
    }
    ffnn_table *get() noexcept
    {
        return handle_.get();
    }

    /** `is_bad` is empty, or gets a flag for each row. Allocates nothing, unless it throws. */
    void run(const ArrowArray &batch, std::span<float> scores, std::span<std::uint8_t> is_bad = {})
    {
        const auto rows = static_cast<std::size_t>(batch.length);
        detail::check_length("scores", scores.size(), rows, output_width_);
        if (!is_bad.empty())
            detail::check_length("is_bad", is_bad.size(), rows, 1);
        check(
            ffnn_table_run(get(), &batch, scores.data(), is_bad.empty() ? nullptr : is_bad.data()));
    }
    std::string explain_row(const ArrowArray &batch, std::size_t row)
    {
        const char *reason = nullptr;
        check(ffnn_table_explain_row(get(), &batch, row, &reason, nullptr));
        return reason;
    }

  private:
    detail::Owner<ffnn_table, ffnn_table_free> handle_;
    std::size_t output_width_;
};

/** A stack of layers under construction. To branch and join, call ffnn.h with get(). */
class Builder
{
  public:
    Builder() : handle_(detail::create<ffnn_builder>(ffnn_builder_create))
    {
    }
    ffnn_builder *get() noexcept
    {
        return handle_.get();
    }

    Builder &input(std::size_t width, const std::string &name = {})
    {
        check(ffnn_builder_input(get(), detail::null_if_empty(name), width));
        return *this;
    }
    /** `bias` may be empty. */
    Builder &dense(std::size_t inputs, std::size_t outputs, std::span<const float> weights,
                   std::span<const float> bias = {}, ffnn_layout layout = FFNN_INPUTS_BY_OUTPUTS)
    {
        detail::check_length("weights", weights.size(), inputs, outputs);
        if (!bias.empty())
            detail::check_length("bias", bias.size(), 1, outputs);
        check(ffnn_builder_dense(get(), nullptr, nullptr, inputs, outputs, weights.data(), layout,
                                 bias.empty() ? nullptr : bias.data()));
        return *this;
    }
    /** Such as "relu", "softmax" or "leaky_relu:0.2". */
    Builder &activation(const std::string &function)
    {
        check(ffnn_builder_activation(get(), nullptr, nullptr, detail::c_string(function)));
        return *this;
    }
    Model build() const
    {
        return Model(detail::create<ffnn_model>(ffnn_builder_build, handle_.get()));
    }

  private:
    detail::Owner<ffnn_builder, ffnn_builder_free> handle_;
};

} // namespace ffnn

#endif /* FFNN_HPP */
