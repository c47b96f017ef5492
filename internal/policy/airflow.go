package policy

import (
	"time"

	"gleaner/internal/config/duration"
)

// airflowMinTTL gives Airflow time to read a Pod. If the Pod goes first, Airflow fails the task or runs it again.
const airflowMinTTL = duration.Day

func (e evaluation) atLeastForAirflow(ttl time.Duration, source string) (time.Duration, string) {
	if e.o.UnreadByAirflow() && ttl < airflowMinTTL { // guard: airflow
		return airflowMinTTL, "the minTTL of a Pod that Airflow may not have read"
	}
	return ttl, source
}
