package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/files/stream"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
	work "github.com/scoria-gpu/scoria/workload"
)

// maxProfileSize is far above the hundred bytes of a real one.
const maxProfileSize = units.MiB

// profileFlags together stand in place of --profile.
var profileFlags = []string{"ops", "tensor-size", "peak-memory", "intensity"}

// measureCeilings is replaced by tests, which cannot spend seconds on it.
var measureCeilings = work.CachedCeilings

type adviseJob struct {
	job
	named             subjectFlags
	profileFile, plot string
	profile           work.Profile
	peak, sample      sizeFlag
	maxBatch          int64
}

type adviceReport struct {
	work.Advice
	deviceName
	// Job says what one run is, if the profile was derived.
	Job string `json:"job,omitempty"`
	// DevicesToHold is nil if no number of devices would.
	DevicesToHold *int64        `json:"devices_to_hold"`
	Profile       work.Profile  `json:"profile"`
	Ceilings      work.Ceilings `json:"ceilings"`
}

func adviseCommand() *cobra.Command {
	var j adviseJob
	command := &cobra.Command{
		Use:   "advise (--profile FILE | --ops N --tensor-size N --peak-memory SIZE --intensity F)",
		Short: "Predict a workload's time on this machine, and say how to run it",
		Long: "Predict a workload's time on this machine, say how to run it, and how many devices would hold it.\n" +
			"In place of a profile, give a model with --model, or data files and -k for k-means.",
		Example: "  scoria advise --model HuggingFaceTB/SmolLM2-135M-Instruct --budget 256MiB\n  scoria advise vectors.npy -k 256",
		Args:    cobra.ArbitraryArgs,
		RunE:    j.run,
	}
	j.named.addTo(command)
	flags := command.Flags()
	flags.StringVar(&j.profileFile, "profile", "", "a JSON `FILE` with operation_count, avg_tensor_size, peak_memory_mb and compute_intensity")
	flags.Int64Var(&j.profile.OperationCount, "ops", 0, "`N` operations in one run")
	flags.Int64Var(&j.profile.AvgTensorSize, "tensor-size", 0, "`N` f32 elements in the average tensor; an operation reads two and writes one")
	flags.Var(&j.peak, "peak-memory", "memory that holds all of the work at once, such as 2GiB")
	flags.Float64Var(&j.profile.ComputeIntensity, "intensity", 0, "`F` floating-point operations for each byte read or written")
	flags.Var(&j.sample, "sample-memory", "memory that one sample needs, to get a batch size")
	flags.Int64Var(&j.maxBatch, "max-batch", 0, "advise a batch size of at most `N` (default: no limit)")
	flags.StringVar(&j.plot, "plot", "", "write the roofline, with the workload on it, to `FILE` as SVG")
	j.device.deviceChoice.addTo(command)
	addBudgetFlag(command, &j.device.budget)
	addJSONFlag(command, &j.asJSON)
	return command
}

// readProfile does nothing if a job is named, whose profile takes a device to derive.
func (j *adviseJob) readProfile(given func(flag string) bool, files []string) error {
	missing := slices.DeleteFunc(slices.Clone(profileFlags), given)
	isNamed, err := j.named.check(given, files)
	switch {
	case err != nil:
		return err
	case isNamed && (given("profile") || len(missing) < len(profileFlags)):
		return errors.New("a model or a data file gives the profile, so leave out --profile, --" + strings.Join(profileFlags, ", --"))
	case isNamed:
		return nil
	case given("profile") && len(missing) < len(profileFlags):
		return errors.New("--profile stands in place of --" + strings.Join(profileFlags, ", --") + ": give one or the others")
	case given("profile"):
		return readProfileFile(j.profileFile, &j.profile)
	case len(missing) > 0:
		return errors.New("advise needs --model, a data file with -k, --profile, or else --" + strings.Join(missing, ", --"))
	}
	j.profile.PeakMemoryMB = float64(j.peak) / units.MiB
	return j.profile.Check()
}

func readProfileFile(path string, profile *work.Profile) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(io.LimitReader(stream.Text(file), maxProfileSize+1))
	if err != nil {
		return err
	}
	if len(text) > maxProfileSize {
		return fmt.Errorf("%s: is over the limit of %s for a profile", path, units.Format(maxProfileSize))
	}
	err = json.Unmarshal(text, profile)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s: line %d is not JSON: %w", path, 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	} else if err != nil {
		return about(err, path)
	}
	return nil
}

func (j *adviseJob) run(command *cobra.Command, args []string) error {
	j.talkThrough(command)
	defer j.progress.clear()
	paths := expand(args...)
	if err := j.readProfile(command.Flags().Changed, paths); err != nil {
		return err
	}
	if command.Flags().Changed("max-batch") && (j.maxBatch < 1 || j.sample == 0) {
		return errors.New("--max-batch must be at least 1, and needs --sample-memory")
	}
	if err := checkOutputs(append([]string{j.profileFile, j.named.model.name}, paths...), outputFlag{"plot", j.plot}); err != nil {
		return err
	}
	if j.named.model.name != "" && isOfModel(j.plot, j.named.model.name) {
		return fmt.Errorf("%s: this file is in the model's folder; name another for --plot", j.plot)
	}
	defer j.outputs.abort()
	plot := addOutput(&j.outputs, j.plot, atomicfile.Create)
	if j.outputs.err != nil {
		return j.outputs.err
	}
	r, budget, err := j.advise(command.Context(), paths)
	j.progress.clear()
	if err == nil && plot != nil {
		err = r.writePlot(plot, budget)
	}
	switch {
	case err != nil:
		return err
	case j.asJSON:
		err = writeJSON(j.stdout, r)
	default:
		err = r.write(j.stdout)
	}
	if err != nil {
		return err
	}
	return j.outputs.commit()
}

// advise opens the device with no budget, since a small one would measure its caches.
func (j *adviseJob) advise(ctx context.Context, paths []string) (r adviceReport, budget work.Budget, err error) {
	device, err := j.device.open(j.note)
	if err != nil {
		return r, budget, err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	budget = work.Budget{Bytes: device.Memory().Stats().Budget, SampleBytes: int64(j.sample), MaxBatch: j.maxBatch}
	if asked := int64(j.device.budget); asked > budget.Bytes {
		j.note("the driver allows only %s, so the advice is for that", units.Format(budget.Bytes))
	} else if asked > 0 {
		budget.Bytes = asked
	}
	s := subject{profile: j.profile}
	if len(paths) > 0 {
		s, err = j.ofData(ctx, device, paths)
	} else if j.named.model.name != "" {
		s, err = j.ofModel(ctx, device)
	}
	if err != nil {
		return r, budget, err
	}
	r = adviceReport{deviceName: nameOf(device.Info()), Job: s.description, Profile: s.profile}
	if r.Ceilings, err = measureCeilings(ctx, device); err != nil {
		return r, budget, err
	}
	if r.Advice, err = work.Advise(s.profile, r.Ceilings, budget); err != nil {
		return r, budget, err
	}
	count, reason := s.devicesToHold(r.Advice)
	r.DevicesToHold, r.Reasons = count, append(r.Reasons, reason)
	return r, budget, nil
}

func (r adviceReport) writePlot(file *atomicfile.File, budget work.Budget) error {
	picture, err := work.Roofline(r.Device, r.Profile, r.Ceilings, budget)
	if err == nil {
		_, err = file.Write(picture)
	}
	if err != nil {
		return err
	}
	return file.Finish()
}

func (r adviceReport) write(out io.Writer) error {
	verdict := fmt.Sprintf("%.1f times as fast as the CPU", r.SpeedUp)
	if r.SpeedUp <= 1 {
		verdict = "the CPU wins"
	}
	rows := [][]string{
		{"device", r.Device}, {"workload", r.Profile.String()}, {"budget", units.Format(r.BudgetBytes)},
		{"strategy", r.Strategy.String()}, {"preparation", r.Preparation.String()}, {"bound", string(r.Bound)},
		{"predicted", units.FormatSeconds(r.PredictedSeconds) + " a run, " + verdict},
	}
	if r.Job != "" {
		rows = slices.Insert(rows, 1, []string{"a run is", r.Job})
	}
	if r.DevicesToHold != nil {
		rows = append(rows, []string{"devices to hold it", fmt.Sprint(*r.DevicesToHold)})
	}
	if r.BatchSize != nil {
		rows = append(rows, []string{"batch size", fmt.Sprint(*r.BatchSize)})
	}
	rows = append(rows, nil)
	for _, reason := range r.Reasons {
		rows = append(rows, []string{reason})
	}
	return writeTable(out, rows)
}
