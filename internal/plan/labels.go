package plan

import "gleaner/internal/policy"

// NamespaceLabels returns one label of each of the named Namespaces, from the caches.
func (w Walker) NamespaceLabels(names []string, key string) map[string]string {
	values := map[string]string{}
	w.Read(func(s policy.State) {
		for _, name := range names {
			namespace := s.Facts.Namespace(name)
			if namespace == nil {
				continue
			}
			set := namespace.Labels()
			if values[name] = set[key]; set == nil {
				w.Log.Warn("this Namespace has too many labels for gleaner to keep, and counts as having none", "name", name)
			}
		}
	})
	return values
}
