// Embedserver serves embeddings on loopback. All its programs are prepared before it listens.
//
//	curl 127.0.0.1:8080/embed -d '{"texts": ["The ferry leaves at seven."]}'
//	curl 127.0.0.1:8080/debug/vars
package main

import (
	"context"
	"encoding/json"
	"errors"
	"expvar"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/pipeline"
)

const mostBytes, mostTexts = 1 << 20, 256

func main() {
	model := flag.String("model", "sentence-transformers/all-MiniLM-L6-v2", "a folder or a Hugging Face name")
	port := flag.Int("port", 8080, "the port on 127.0.0.1")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	dev, err := scoria.Open(scoria.WithLogger(slog.Default()))
	check(err)
	publish(dev)
	encoder, err := models.OpenEncoder(ctx, dev, *model, models.EncoderOptions{Options: models.Options{Preparation: pipeline.Startup}})
	check(err)
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
	check(err)
	log.Printf("%d programs are ready; listening on %s", encoder.Counters().Programs, listener.Addr())

	server := &http.Server{Handler: handler(encoder), ReadTimeout: time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()
	<-ctx.Done()
	stop() // a second Ctrl-C does not wait for the requests in progress
	check(errors.Join(server.Shutdown(context.Background()), encoder.Close(), dev.Close()))
}

// publish adds the device's figures to /debug/vars. They are taken afresh for each request.
func publish(dev *scoria.Device) {
	expvar.Publish("scoria_memory", expvar.Func(func() any { return dev.Memory().Stats() }))
	expvar.Publish("scoria_runs", expvar.Func(func() any { return dev.Runtime().Stats() }))
}

// handler needs no lock: each run of a program has its own inputs and outputs.
func handler(encoder *models.Encoder) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /debug/vars", expvar.Handler())
	mux.HandleFunc("POST /embed", func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Texts []string }
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, mostBytes)).Decode(&request)
		if n := len(request.Texts); err == nil && (n == 0 || n > mostTexts) {
			err = fmt.Errorf(`"texts" must hold 1 to %d texts, not %d`, mostTexts, n)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		vectors, err := encoder.Embed(r.Context(), request.Texts)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"embeddings": vectors}) // fails only if the client has gone
	})
	return mux
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
