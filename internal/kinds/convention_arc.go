package kinds

// The container hooks of GitHub's Actions Runner Controller create Secrets, and Pods that never
// end, without an owner. They are labelled with the runner Pod's name, and a runner that is killed leaks them.
var arcConvention = &Convention{
	Name: "arc",
	Links: func(Set) []LinkRule {
		return []LinkRule{{Label: "runner-pod", Parent: Set{Pod}, Dependents: Set{Secret, Pod}, Unchecked: true}}
	},
}
