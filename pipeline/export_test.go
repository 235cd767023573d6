package pipeline

import "time"

func HistoryLength(f *Function) int { return len(f.history.byShape) }

func HeldObjects(rt *Runtime) int { return rt.engine().HeldObjects() }

func PretendARunTook(p *Program, elapsed time.Duration) { p.engine().LearnFrom(elapsed) }
