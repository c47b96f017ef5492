package policy

import (
	"gleaner/internal/object"
)

// ApplicationMayRead is the verdict on a driver Pod of the Spark operator. If the Pod goes before
// the operator has read it, the application fails and may run again. state says what is known of the application.
func ApplicationMayRead(application object.Key, state string) Verdict {
	return keep(Held, "It is the driver of %s %q, which %s.", application.Kind.Kind, application.Name, state)
}
