package kube

import "context"

type warningsKey struct{}

// OnWarning makes requests with the returned context pass their API server's warnings to report. Other requests drop them.
func OnWarning(ctx context.Context, report func(text string)) context.Context {
	return context.WithValue(ctx, warningsKey{}, report)
}

type warningHandler struct{}

func (warningHandler) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if report, ok := ctx.Value(warningsKey{}).(func(string)); ok {
		report(text)
	}
}
