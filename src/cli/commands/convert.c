#include <unistd.h>

#include "commands/commands.h"
#include "commands/overwrite.h"
#include "output/output_file.h"

static status write_model(const ffnn_model *model, output_file *file)
{
    if (isatty(file->target.descriptor))
        return FAIL(STATUS_USAGE, "ONNX is not for a terminal; pass -o FILE");
    void *data = NULL;
    size_t length = 0;
    status result = check_library(ffnn_model_save_memory(model, &data, &length), STATUS_MODEL);
    if (!result && !(result = output_write(file, data, length)) && !(result = output_sync(file)))
        result = output_publish(file);
    ffnn_buffer_free(data);
    return result;
}

status command_convert(const options *given, const ffnn_model *model)
{
    if (!given->output_path)
        return FAIL(STATUS_USAGE, "convert needs -o OUT.onnx");
    const char *path = path_or_null(given->output_path);
    output_file file = {0};
    status result = refuse_overwrite(given, path);
    if (!result && !(result = output_open(&file, path)))
        result = write_model(model, &file);
    output_close(&file);
    return result;
}
