//go:build linux

package main

import (
	"context"
	"path/filepath"
	"time"
)

const rowIdleAgent = "An idle agent's memory"

var idleGroup = group{[]string{rowIdleAgent}, measureIdleAgent}

func measureIdleAgent(ctx context.Context, l *lab) error {
	const files, idleFor, bound = 10_000, 5 * time.Second, 40 << 20
	tree := filepath.Join(l.dir, "tree")
	if err := writeCheckout(ctx, tree, manyFiles(files)); err != nil {
		return err
	}
	f, err := l.startFarm(ctx)
	if err != nil {
		return err
	}
	defer f.stop()
	if _, err := f.buildAndCheckLog(ctx, f.client(), "int f0;", tree); err != nil {
		return err
	}
	time.Sleep(idleFor)
	resident, err := f.agent.memory("VmRSS")
	if err != nil {
		return err
	}
	mapped, err := f.agent.memory("RssFile")
	if err != nil {
		return err
	}
	l.add(under(rowIdleAgent, resident, bound))
	l.notef(rowIdleAgent, "resident, %v after a first build of %d files. %s of it are pages of the binary.", idleFor, files, format(mapped))
	return nil
}
