// Package daemon has the commands that run a coordinator, an agent, a pool or the local farm. They exist only on Linux.
package daemon
