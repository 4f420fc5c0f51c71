package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/server/internal/guard"
	"github.com/kiln/kiln/server/internal/metrics"
)

// listenHTTP opens the port of --http, if there is one. Only on a loopback address does it do without TLS.
func (s *Server) listenHTTP(ctx context.Context, security *tls.Config) error {
	if s.config.HTTP == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.config.HTTP)
	if err != nil {
		return fmt.Errorf("%w; give --http another address", err)
	}
	bound, _ := listener.Addr().(*net.TCPAddr)
	scheme, host := "http", bound.IP.String()
	if !bound.IP.IsLoopback() {
		security = security.Clone()
		security.NextProtos = []string{"h2", "http/1.1"}
		listener, scheme = tls.NewListener(listener, security), "https"
		host, _, _ = net.SplitHostPort(s.Address())
	}
	s.httpListener = listener
	if s.config.PublicURL == "" {
		s.config.PublicURL = scheme + "://" + net.JoinHostPort(host, fmt.Sprint(bound.Port))
	}
	s.config.PublicURL = strings.TrimSuffix(s.config.PublicURL, "/")
	return nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.health)
	mux.Handle("GET /metrics", metrics.Handler(s.farm.Counted, s.snapshot))
	mux.HandleFunc(guard.WebhookRoute, s.guards.ServeWebhook)
	mux.Handle("/", s.dashboard.pages)
	return mux
}

// health fails while the coordinator cannot take builds.
func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	if _, err := s.store.LastBuildID(); err != nil {
		http.Error(w, "the store cannot be read", http.StatusServiceUnavailable)
	} else if s.content.CheckRoom() != nil {
		http.Error(w, "the disk is full", http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ok")
	}
}

func (s *Server) serveHTTP(ctx context.Context) {
	if s.httpListener != nil {
		s.config.Log.Info("serving HTTP", zap.String("url", s.config.PublicURL), zap.Stringer("listen", s.httpListener.Addr()))
		serveUntilDone(ctx, s.httpListener, s.routes(), s.config.Log)
	}
}

// serveUntilDone returns when ctx has ended, and the requests with it.
func serveUntilDone(ctx context.Context, listener net.Listener, handler http.Handler, log *zap.Logger) {
	chatter, _ := zap.NewStdLogAt(log, zap.DebugLevel) // The level is a valid one.
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: chatter,
		BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("cannot serve HTTP", zap.Error(err))
		}
	}()
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
}
