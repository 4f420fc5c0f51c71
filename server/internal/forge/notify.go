package forge

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// slackError is like "channel_not_found". Any other answer may repeat the URL, which is the secret.
var slackError = regexp.MustCompile(`^[a-z]+(_[a-z]+)+$`)

// Notify posts to a plain webhook.
func Notify(ctx context.Context, url string, notification *kilnv1.Notification) error {
	const receiver = "the webhook"
	body, err := protojson.Marshal(notification)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return newCallError(receiver, nil, err, url)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := httpClient().Do(request)
	if err != nil {
		return newCallError(receiver, nil, err, url)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	said, _ := io.ReadAll(io.LimitReader(response.Body, 100))
	return newCallError(receiver, response, fmt.Errorf("%d %s %s", response.StatusCode, http.StatusText(response.StatusCode), slackError.Find(said)), url)
}

// SlackText keeps text from mentioning anyone, or from passing for a link, in a notification.
func SlackText(text string) string {
	const longest = 500
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(oneLine(text, longest))
}

// SlackCode is SlackText for what must keep its stars and underscores.
func SlackCode(text string) string { return "`" + strings.ReplaceAll(SlackText(text), "`", "'") + "`" }
