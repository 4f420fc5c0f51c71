// Package joblog takes a job's output. It passes that to the spool, diagnoses it on the way, and publishes the job's progress.
package joblog
