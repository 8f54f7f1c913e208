// Load a model and score one row: go run score.go MODEL NUMBER...
package main

// #cgo pkg-config: ffnn
// #include <stdlib.h>
// #include <ffnn_r.h>
import "C"

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"unsafe"
)

// A goroutine may change threads between two calls, so it brings its own buffer for the message.
type message [C.FFNN_MESSAGE_CAPACITY]C.char

func (m *message) check(status C.ffnn_status) {
	if status != C.FFNN_OK {
		log.Fatalf("%s: %s", C.GoString(C.ffnn_status_name(status)), C.GoString(&m[0]))
	}
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("give a model and a row")
	}
	var why message
	var model *C.ffnn_model
	path := C.CString(os.Args[1])
	defer C.free(unsafe.Pointer(path))
	why.check(C.ffnn_model_load_r(path, nil, &model, &why[0], C.size_t(len(why))))
	defer C.ffnn_model_free(model)

	var session *C.ffnn_session // one for each goroutine that runs at once
	options := C.ffnn_session_options{size: C.sizeof_ffnn_session_options, max_tile_rows: 1}
	why.check(C.ffnn_session_create_r(model, &options, &session, &why[0], C.size_t(len(why))))
	defer C.ffnn_session_free(session)

	input := make([]C.float, C.ffnn_model_input_width(model))
	output := make([]C.float, C.ffnn_model_output_width(model))
	if len(os.Args)-2 != len(input) {
		log.Fatalf("give %d numbers", len(input))
	}
	for i, text := range os.Args[2:] {
		number, err := strconv.ParseFloat(text, 32)
		if err != nil {
			log.Fatal(err)
		}
		input[i] = C.float(number)
	}
	why.check(C.ffnn_run_r(session, &input[0], 1, &output[0], &why[0], C.size_t(len(why))))
	for _, score := range output {
		fmt.Printf("%.3f\n", score)
	}
}
