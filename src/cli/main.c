#include "start.h"

int main(int count, char **arguments)
{
    return ffnn_command(count, arguments, NULL);
}
