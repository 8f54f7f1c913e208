// Many goroutines fail at once, each in its own way, and each must get its own message.
// Usage: go run messages.go MODEL
package main

// #cgo pkg-config: ffnn
// #include <stdlib.h>
// #include <ffnn_r.h>
import "C"

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

const goroutines, rounds, capacity = 64, 1000, 256

var failures, wrong, wrongByThread int64

// Lets other goroutines fail on this thread, and this one move to another, before it reads.
func expect(status C.ffnn_status, message func() *C.char, words string, misses *int64) {
	runtime.Gosched()
	if status == C.FFNN_OK || !strings.Contains(C.GoString(message()), words) {
		atomic.AddInt64(misses, 1)
	}
}

func failInEveryWay(model *C.ffnn_model, id int) {
	var buffer [capacity]C.char
	why := &buffer[0]
	check := func(status C.ffnn_status, words string) {
		atomic.AddInt64(&failures, 1)
		expect(status, func() *C.char { return why }, words, &wrong)
	}
	var made *C.ffnn_model
	var session, refused *C.ffnn_session
	var table *C.ffnn_table
	var output C.ffnn_port_info
	if C.ffnn_session_create_r(model, &C.ffnn_session_options{}, &session, why, capacity) != 0 ||
		C.ffnn_model_output_r(model, 0, &output, why, capacity) != 0 || output.width == 0 {
		log.Fatal("a zeroed struct is not taken: ", C.GoString(why))
	}
	defer C.ffnn_session_free(session)

	own := fmt.Sprintf("<%d>", id)
	name := C.CString(own)
	defer C.free(unsafe.Pointer(name))
	options := C.ffnn_session_options{size: C.sizeof_ffnn_session_options, route: C.uint32_t(100 + id)}
	// ffnn refuses the format, and never calls release.
	schema := C.struct_ArrowSchema{format: name, release: (*[0]byte)(C.free)}
	numbers := make([]C.float, 64)
	for round := 0; round < rounds; round++ {
		check(C.ffnn_model_load_r(name, nil, &made, why, capacity), own)
		check(C.ffnn_model_select_r(model, &name, 1, &made, why, capacity), own)
		check(C.ffnn_session_create_r(model, &options, &refused, why, capacity), fmt.Sprint(100+id))
		check(C.ffnn_table_bind_r(session, &schema, nil, 0, &table, why, capacity), own)
		if id%2 == 0 {
			check(C.ffnn_run_r(session, nil, 1, &numbers[0], why, capacity), "NULL")
		} else {
			check(C.ffnn_run_r(session, &numbers[0], 1, &numbers[0], why, capacity), "overlaps")
		}
		// For comparison. These messages are static, so reading another caller's is harmless.
		stride, words := C.size_t(id%2), []string{"overlaps", "stride"}[id%2]
		status := C.ffnn_run_strided(session, &numbers[0], stride, 1, &numbers[0], 0)
		expect(status, func() *C.char { return C.ffnn_last_error() }, words, &wrongByThread)
	}
}

func main() {
	runtime.GOMAXPROCS(8)
	var model *C.ffnn_model
	if C.ffnn_model_load_r(C.CString(os.Args[1]), &C.ffnn_load_options{}, &model, nil, 0) != 0 {
		log.Fatal("cannot load ", os.Args[1])
	}
	var all sync.WaitGroup
	for id := 0; id < goroutines; id++ {
		all.Add(1)
		go func(id int) {
			defer all.Done()
			failInEveryWay(model, id)
		}(id)
	}
	all.Wait()
	fmt.Printf("wrong messages: %d of %d from ffnn_r.h, %d of %d from ffnn_last_error\n",
		wrong, failures, wrongByThread, goroutines*rounds)
	if wrong != 0 || wrongByThread == 0 {
		log.Fatal("the first count must be 0, and the second must show that the test can fail")
	}
}
