package policy

// notBeforeJanitor keeps an object for as long as its marks for kube-janitor ask. It is given a pending verdict.
func (e evaluation) notBeforeJanitor(v Verdict) Verdict {
	switch j := e.o.Marks().Janitor; {
	case j.Mark == "":
	case j.Unreadable:
		return keep(BadTTL, "It has %s, which cannot be read; write a TTL like 12h, 7d or forever, "+
			"and an expiry like 2030-01-31 or 2030-01-31T12:00:00Z.", j.Mark)
	case j.Until.IsZero():
		return keep(TTLMark, "It has %s.", j.Mark)
	case j.Until.After(v.DeleteAt):
		v = v.NotBefore(j.Until, e.now)
		v.Message += " It stays longer, because it has " + j.Mark + "."
	}
	return v
}
