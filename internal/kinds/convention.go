package kinds

// Convention is what gleaner knows about the labels of one launcher. --convention turns it on.
type Convention struct {
	Name string
	// Links returns the rules that tie the launcher's objects to their parents. The kinds that must
	// be watched, and the permissions, follow from those rules. It is nil if there are none.
	Links func(known Set) []LinkRule
	// OwnsInstanceLabel reports whether the launcher itself has set app.kubernetes.io/instance
	// on an object with these labels. The label is then no managed marker. It may be nil.
	OwnsInstanceLabel func(labels map[string]string) bool
}

// InstanceLabel is the managed marker of Argo CD's default tracking method, and is also a common label of other tools.
const InstanceLabel = "app.kubernetes.io/instance"

// Funnel has rules that go by names as well as labels, so they are Go code, in packages object and policy.
var Funnel = &Convention{Name: "funnel"}

// Conventions lists what --convention takes.
func Conventions() []*Convention {
	return []*Convention{Funnel, tektonConvention, sparkConvention, arcConvention, dagsterConvention}
}
