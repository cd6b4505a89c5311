package pmi

import (
	"errors"
	"strings"
	"sync"
)

// mostNames is how many names a launcher keeps.
const mostNames = 1 << 16

// The reasons for which a name service refuses.
var (
	ErrNameTaken   = errors.New("it is already published")
	ErrNameUnknown = errors.New("it is not published")
	errNamesFull   = errors.New("65536 names are published, which is the limit")
)

// Names is a launcher's table of published ports. Services and ports are single words.
type Names struct {
	mu    sync.Mutex
	ports map[string]string
}

// Publish refuses a service that has a port.
func (n *Names) Publish(service, port string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch _, taken := n.ports[service]; {
	case taken:
		return ErrNameTaken
	case len(n.ports) == mostNames:
		return errNamesFull
	case n.ports == nil:
		n.ports = map[string]string{}
	}
	n.ports[strings.Clone(service)] = strings.Clone(port)
	return nil
}

// Lookup returns the port of a service.
func (n *Names) Lookup(service string) (string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if port, found := n.ports[service]; found {
		return port, nil
	}
	return "", ErrNameUnknown
}

// Unpublish undoes Publish.
func (n *Names) Unpublish(service string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, found := n.ports[service]; !found {
		return ErrNameUnknown
	}
	delete(n.ports, service)
	return nil
}

// Publish is [Names.Publish] at the launcher.
func (c *Client) Publish(service, port string) error { return c.protocol.Publish(service, port) }

// Lookup is [Names.Lookup] at the launcher.
func (c *Client) Lookup(service string) (string, error) { return c.protocol.Lookup(service) }

// Unpublish is [Names.Unpublish] at the launcher.
func (c *Client) Unpublish(service string) error { return c.protocol.Unpublish(service) }

func (c *pmi1) Publish(service, port string) error {
	_, err := c.askAboutName("publish", service+" port="+port)
	return err
}

func (c *pmi1) Lookup(service string) (string, error) {
	reply, err := c.askAboutName("lookup", service)
	return reply["port"], err
}

func (c *pmi1) Unpublish(service string) error {
	_, err := c.askAboutName("unpublish", service)
	return err
}

// askAboutName turns a refusal into its plain cause. Hydra has words of its own or, like Slurm, none.
func (c *pmi1) askAboutName(verb, service string) (message, error) {
	reply, err := c.call(verb+"_name service="+service, verb+"_result")
	r, refused := errors.AsType[refusal](err)
	switch why := r.reason; {
	case !refused:
		return reply, err
	case why == "key_already_present":
		return nil, ErrNameTaken
	case why == "" && verb == "publish":
		return nil, errors.New("the launcher refused it: it may be published already")
	case why == "" || why == "service_not_found":
		return nil, ErrNameUnknown
	default:
		return nil, errors.New(strings.ReplaceAll(why, "_", " "))
	}
}

func (c *connection) answerAboutName(request message) {
	var port string
	var err error
	verb := strings.TrimSuffix(request["cmd"], "_name")
	switch service := request["service"]; verb {
	case "publish":
		err = c.Names.Publish(service, request["port"])
	case "unpublish":
		err = c.Names.Unpublish(service)
	default:
		port, err = c.Names.Lookup(service)
		port = " port=" + port
	}
	if err != nil {
		c.reply("%s_result rc=-1 msg=%s", verb, strings.ReplaceAll(err.Error(), " ", "_"))
	} else {
		c.reply("%s_result rc=0%s", verb, port)
	}
}
