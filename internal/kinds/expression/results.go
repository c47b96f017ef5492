package expression

import (
	"fmt"
	"math"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"gleaner/internal/config/duration"
)

// The results that the keys of a kind's entry take.
var (
	Bool       = Result{description: "a bool", kinds: []types.Kind{types.BoolKind}}
	Time       = optional("a timestamp or an RFC 3339 string", types.TimestampKind, types.StringKind)
	TTL        = optional("seconds, a duration or an empty optional", ttlKinds...)
	TTLOrNever = optional("seconds, a duration, 'never' or an empty optional", append(ttlKinds, types.StringKind)...)

	ttlKinds = []types.Kind{types.IntKind, types.UintKind, types.DoubleKind, types.DurationKind}
)

func optional(description string, kinds ...types.Kind) Result {
	return Result{description, kinds, true}
}

// Bool evaluates an expression whose Result is Bool.
func (e *Expression) Bool(object Object) (bool, error) {
	value, err := e.evaluate(object)
	switch value := value.(type) {
	case nil:
		if err == nil {
			err = e.failed(fmt.Errorf("%w: the result is null or an empty optional", ErrMissingField))
		}
		return false, err
	case types.Bool:
		return bool(value), nil
	}
	return false, e.wrongResult(value)
}

// Time evaluates an expression whose Result is Time. It returns the zero time if the expression gives no value.
func (e *Expression) Time(object Object) (time.Time, error) {
	value, err := e.evaluate(object)
	switch value := value.(type) {
	case nil:
		return time.Time{}, err
	case types.Timestamp:
		return value.Time, nil
	case types.String:
		if at, err := time.Parse(time.RFC3339, string(value)); err == nil {
			return at, nil
		}
	}
	return time.Time{}, e.wrongResult(value)
}

// TTL evaluates an expression whose Result is TTL or TTLOrNever. found is false if the expression gives no value.
func (e *Expression) TTL(object Object) (ttl time.Duration, found bool, err error) {
	value, err := e.evaluate(object)
	seconds := math.NaN()
	switch value := value.(type) {
	case nil:
		return 0, false, err
	case types.Int:
		seconds = float64(value)
	case types.Uint:
		seconds = float64(value)
	case types.Double:
		seconds = float64(value)
	case types.Duration:
		seconds = value.Seconds()
	case types.String:
		if e.Result.accepts(types.StringType) && strings.EqualFold(strings.TrimSpace(string(value)), "never") {
			return duration.Never, true, nil
		}
	}
	switch {
	case math.IsNaN(seconds):
		return 0, false, e.wrongResult(value)
	case seconds < 0:
		return 0, false, e.failed(fmt.Errorf("the result is %v seconds, and a TTL cannot be negative", seconds))
	case seconds >= math.Floor(duration.Never.Seconds()):
		return duration.Never, true, nil
	}
	whole, fraction := math.Modf(seconds)
	return time.Duration(whole)*time.Second + time.Duration(math.Round(fraction*1000))*time.Millisecond, true, nil
}

func (e *Expression) wrongResult(value ref.Val) error {
	got := "a " + value.Type().TypeName()
	if text, ok := value.(types.String); ok {
		got = fmt.Sprintf("the string %.40q", string(text))
	}
	return e.failed(fmt.Errorf("the result is %s, but must be %s", got, e.Result.description))
}
