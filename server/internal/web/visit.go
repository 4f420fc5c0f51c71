package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A coordinator may have no zone files; its visitors have zones.

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/refusal"
)

// A visit holds what every page needs: one HTTP request, who made it, and the API. Each page is a function that takes a visit.
type visit struct {
	*dashboard
	w http.ResponseWriter
	r *http.Request
	// ctx makes calls of the API as caller.
	ctx    context.Context
	caller *kilnv1.Token
	// now is in the browser's zone.
	now time.Time
	// refused is why the form that was sent has done nothing, or nil.
	refused error
}

func (s *dashboard) forAnyone(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{dashboard: s, w: w, r: r, ctx: r.Context(), now: time.Now()}
		if zone, err := time.LoadLocation(cmp.Or(v.cookie("kiln-zone"), "Local")); err == nil {
			v.now = v.now.In(zone)
		}
		if err := serve(v); err != nil && r.Context().Err() == nil {
			v.fail(err)
		}
	})
}

func (s *dashboard) signedIn(serve func(*visit) error) http.Handler {
	return s.forAnyone(func(v *visit) (err error) {
		session := v.session()
		if v.caller, err = s.Sessions.Authenticate(session); err != nil {
			return err
		}
		v.ctx = metadata.AppendToOutgoingContext(v.ctx, "authorization", session, AddressHeader, v.r.RemoteAddr)
		return serve(v)
	})
}

func (v *visit) cookie(name string) string {
	if cookie, err := v.r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// text returns a field of a form or a query, as the API can take it.
func (v *visit) text(name string) string {
	return strings.TrimSpace(strings.ToValidUTF8(v.r.FormValue(name), "?"))
}

// number returns 0 for a field that is no positive number.
func (v *visit) number(name string) int {
	n, _ := strconv.ParseUint(v.text(name), 10, 31) // One that is too large is the largest.
	return int(n)
}

func (v *visit) pathText(name string) string { return strings.ToValidUTF8(v.r.PathValue(name), "?") }

// id returns the build or reservation id in the path. It returns 0, which nothing has, if the id is malformed.
func (v *visit) id() uint64 {
	id, _ := strconv.ParseUint(v.r.PathValue("id"), 10, 64)
	return id
}

// urlWith returns the page's own address, with one parameter changed.
func (v *visit) urlWith(name, value string) string {
	query := v.r.URL.Query()
	query.Set(name, value)
	query.Del(doneParameter)
	return v.r.URL.EscapedPath() + "?" + query.Encode()
}

// may reports whether the caller may call an API method. It only decides which buttons are shown; the API checks again.
func (v *visit) may(method string) bool { return auth.Authorize(v.caller, method) == nil }

// redirectUnless redirects to a page, unless the action before it returned an error.
func (v *visit) redirectUnless(page string, err error) error {
	if err == nil {
		http.Redirect(v.w, v.r, page, http.StatusSeeOther)
	}
	return err
}

func serveNotFound(*visit) error { return status.Error(codes.NotFound, "there is no such page") }

var httpStatuses = map[codes.Code]int{
	codes.InvalidArgument: http.StatusBadRequest, codes.NotFound: http.StatusNotFound, codes.PermissionDenied: http.StatusForbidden,
	codes.AlreadyExists: http.StatusConflict, codes.FailedPrecondition: http.StatusConflict, codes.ResourceExhausted: http.StatusInsufficientStorage,
}

func httpStatus(err error) int {
	return cmp.Or(httpStatuses[status.Code(err)], http.StatusInternalServerError)
}

func (v *visit) fail(err error) {
	v.refused = nil
	if errtype.Is[*refusal.Error](err) || status.Code(err) == codes.Unauthenticated {
		err = askToSignIn(v, http.StatusUnauthorized, status.Convert(err).Message())
	} else {
		code := httpStatus(err)
		err = v.show(page{Template: "problem", Title: http.StatusText(code), Status: code, Body: refusalText(err)})
	}
	if err != nil && v.r.Context().Err() == nil {
		v.Log.Error("cannot show a page", zap.String("path", v.r.URL.Path), zap.Error(err))
	}
}

func nodePath(name string) string { return "/nodes/" + url.PathEscape(name) }
