package archiver

// Held returns how many workloads stay because their archive has failed, and describes the failure of one of them.
// It may be called on nil.
func (a *Archiver) Held() (count int, example string) {
	if a == nil {
		return 0, ""
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, p := range a.requested {
		if p.failure != "" {
			return a.held, key.Kind.Name + " " + key.Path() + ": " + p.failure
		}
	}
	return 0, ""
}
