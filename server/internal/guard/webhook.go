package guard

import (
	"errors"
	"net/http"
	"time"

	"github.com/kiln/kiln/server/internal/forge"
)

// WebhookRoute is the pattern of ServeWebhook.
const WebhookRoute = "POST /hooks/{guard}"

// ServeWebhook only makes a guard poll its repository. It ignores the content of the body, so a replay does no harm.
func (gs *Guards) ServeWebhook(w http.ResponseWriter, r *http.Request) {
	const largest = 25 << 20 // Of what GitHub and GitLab send.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(30 * time.Second))
	var secret string // A stranger cannot tell which guards there are.
	g, _ := gs.find(r.PathValue("guard"))
	if g != nil {
		secret = g.secrets.GetWebhookSecret()
	}
	err := forge.Verify(r.Header, http.MaxBytesReader(w, r.Body, largest), secret)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "the body is past the limit of 25 MiB", http.StatusRequestEntityTooLarge)
	} else if err != nil {
		http.Error(w, "no guard of this name has this secret; see 'kiln guard show'", http.StatusUnauthorized)
	} else {
		g.requestPoll()
		w.WriteHeader(http.StatusAccepted)
	}
}
