// Package errtype tests errors by their type.
package errtype

import "errors"

// Is reports whether err is, or wraps, an error of type E.
func Is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
