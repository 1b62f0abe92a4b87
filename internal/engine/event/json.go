package event

import (
	"encoding/json"
	"errors"
	"time"
)

type header struct {
	Time time.Time `json:"time"`
	Type string    `json:"type"`
}

// MarshalJSON writes one flat object: time, type, then the body's fields.
func (e Event) MarshalJSON() ([]byte, error) {
	if e.Body == nil {
		return nil, errors.New("event has no body")
	}
	head, err := json.Marshal(header{Time: e.Time, Type: e.Body.typeName()})
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(e.Body)
	if err != nil {
		return nil, err
	}
	head[len(head)-1] = ','
	return append(head, body[1:]...), nil
}

// UnmarshalJSON leaves Body nil for a type that a later release added.
func (e *Event) UnmarshalJSON(data []byte) error {
	var head header
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if head.Type == "" || head.Time.IsZero() {
		return errors.New("an event needs a time and a type")
	}
	*e = Event{Time: head.Time}
	decode, known := decoders[head.Type]
	if !known {
		return nil
	}
	var err error
	e.Body, err = decode(data)
	return err
}

var decoders = map[string]func([]byte) (Body, error){
	Run{}.typeName():    decode[Run],
	Phase{}.typeName():  decode[Phase],
	Pull{}.typeName():   decode[Pull],
	Step{}.typeName():   decode[Step],
	Notice{}.typeName(): decode[Notice],
	Result{}.typeName(): decode[Result],
}

func decode[B Body](data []byte) (Body, error) {
	var body B
	err := json.Unmarshal(data, &body)
	return body, err
}
