package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/models"
)

type benchJob struct {
	job
	list      bool
	model     modelFlags
	precision models.Precision
}

type benchReport struct {
	deviceName
	benchmark.Report
}

func benchCommand() *cobra.Command {
	j := benchJob{precision: models.Int8}
	command := &cobra.Command{
		Use:   "bench [NAME...]",
		Short: "Measure the device's ceilings, and each kernel against them",
		Long: "Measure the device's ceilings, and each kernel against them. A NAME is a case or a family of them: see --list.\n" +
			"With --model, measure a decoder's tokens a second instead.",
	}
	command.Flags().BoolVar(&j.list, "list", false, "list the cases, at the sizes that they have on a GPU")
	j.model.addTo(command)
	command.Flags().Var(&j.precision, "precision", "the `TYPE` that --model may round to: f32, f16 or int8")
	command.MarkFlagsMutuallyExclusive("list", "model")
	j.device.strategy.onlyOne = true
	j.attach(command, func(ctx context.Context, names []string) error {
		if given := command.Flags().Changed; j.model.name == "" && (given("precision") || given("prepare")) {
			return errors.New("--precision and --prepare apply to a model; give --model too")
		}
		return j.run(ctx, names)
	})
	return command
}

func (j *benchJob) run(ctx context.Context, names []string) error {
	if j.model.name != "" {
		return j.runModel(ctx, names)
	}
	cases, err := benchmark.Select(names...)
	if err != nil {
		return err
	}
	if j.list {
		return j.printCases(cases)
	}
	var report benchmark.Report
	var failures []error
	if err := j.onOneDevice(func(device *scoria.Device) (err error) {
		j.progress.show("measuring", 0, int64(len(cases)))
		if report, err = benchmark.NewReport(ctx, device); err != nil {
			return err
		}
		for i, c := range cases {
			j.progress.show("measuring", int64(i), int64(len(cases)))
			result, err := c.Run(ctx, device, report.Ceilings)
			if ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil { // the other figures still count
				result.Error, failures = oneLine(err.Error()), append(failures, err)
			}
			report.Cases = append(report.Cases, result)
		}
		return nil
	}); err != nil {
		return err
	}
	return errors.Join(j.print(benchReport{nameOf(report.Device), report}, benchTable(report)), errors.Join(failures...))
}

func (j *benchJob) runModel(ctx context.Context, names []string) error {
	if len(names) > 0 {
		return errors.New("give --model or the names of cases, not both")
	}
	var report benchmark.Report
	if err := j.onOneDevice(func(device *scoria.Device) (err error) {
		report.Device = device.Info()
		report.Cases, err = benchmark.Model(ctx, device, j.model.name, models.DecoderOptions{Options: j.model.options(&j.job), Precision: j.precision})
		return err
	}); err != nil {
		return err
	}
	rows := [][]string{{"device", report.Device.Name}, {"model", j.model.name}, {"precision", j.precision.String()}}
	for _, r := range report.Cases {
		rows = append(rows, []string{r.Name, fmt.Sprintf("%s over %s tokens", r.Bound.Describe(r.Rate), r.Size)})
	}
	return j.print(benchReport{nameOf(report.Device), report}, rows)
}

func (j *benchJob) printCases(cases []benchmark.Case) error {
	var problems []benchmark.Problem
	rows := [][]string{{"case", "family", "type", "size"}}
	for _, c := range cases {
		p := c.Problem()
		problems, rows = append(problems, p), append(rows, []string{p.Name, p.Family, precisionOf(p), p.Size})
	}
	return j.print(problems, rows)
}

func precisionOf(p benchmark.Problem) string {
	if p.Rounding == "" || p.Rounding == p.Type {
		return p.Type
	}
	return p.Type + "×" + p.Rounding
}

func benchTable(report benchmark.Report) [][]string {
	c, flops, bytes := report.Ceilings, benchmark.Compute.Describe, benchmark.Bandwidth.Describe
	f16 := flops(c.F16) + " on cooperative matrices"
	if len(report.Device.Features.MatrixShapes) == 0 {
		f16 = "as f32: there are no cooperative matrices"
	}
	rows := [][]string{
		{"device", fmt.Sprintf("%s, %s", report.Device.Name, report.Device.Driver)},
		{"memory", bytes(c.Bandwidth)},
		{"f32", flops(c.F32)},
		{"f16", f16},
		{"product", flops(c.Product) + " on large f32 matrices"},
		{"link", fmt.Sprintf("%s up, %s down, %s up from ordinary memory", bytes(c.Upload), bytes(c.Download), bytes(c.OrdinaryUpload))},
		{"latency", fmt.Sprintf("%s to submit, %s for a barrier", benchmark.Duration(c.Submit), benchmark.Duration(c.Barrier))},
		{"plain Go", fmt.Sprintf("%s, %s", flops(c.CPUF32), bytes(c.CPUBandwidth))},
		nil,
		strings.Fields("case type size time rate share ceiling"),
	}
	for _, r := range report.Cases {
		figures := []string{"-", "-", "-", "failed"}
		if r.Error == "" {
			figures = []string{benchmark.Duration(r.Seconds), r.Bound.Describe(r.Rate), fmt.Sprintf("%.0f%%", 100*r.Share), string(r.Bound)}
		}
		rows = append(rows, append([]string{r.Name, precisionOf(r.Problem), r.Size}, figures...))
	}
	return rows
}
