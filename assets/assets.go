// Package assets holds what the demo command plays. make demo regenerates it.
package assets

import _ "embed"

// DemoRecording is the event stream of a real install on a lab cluster.
//
//go:embed demo.jsonl
var DemoRecording []byte

// DemoJoin, DemoPromotion and DemoMove are what followed on that cluster.
var (
	//go:embed demo-join.jsonl
	DemoJoin []byte
	//go:embed demo-promote.jsonl
	DemoPromotion []byte
	//go:embed demo-place.jsonl
	DemoMove []byte
)

// DemoHost is what that cluster told the wizard.
//
//go:embed demo-host.json
var DemoHost []byte
