package config

import (
	_ "embed" // for generated.json
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Setting is one tagged field of a struct. The package's comment says what the tags mean.
type Setting struct {
	Key, Flag, Type      string
	shorthand, byDefault string
	addsToFile           bool
	value                *Value
}

// Settings lists the settings of a Config.
func Settings() []Setting { return settingsOf(&Config{}) }

// RuleSettings lists the keys of a rule.
func RuleSettings() []Setting { return settingsOf(&rule{}) }

// settingsOf returns the settings of a struct. Setting their values fills the struct in.
func settingsOf[T Config | Run | rule](into *T) []Setting {
	return fieldsOf(reflect.ValueOf(into).Elem(), "")
}

func fieldsOf(group reflect.Value, prefix string) (all []Setting) {
	for field, value := range group.Fields() {
		key, typeName := field.Tag.Get("yaml"), field.Tag.Get("type")
		switch {
		case field.Tag == "":
		case key == ",inline":
			all = append(all, fieldsOf(value, prefix)...)
		case typeName == "" && value.Kind() == reflect.Struct:
			all = append(all, fieldsOf(value, prefix+key+".")...)
		default:
			s := Setting{Key: prefix + key, Type: typeName, byDefault: field.Tag.Get("default")}
			if s.value = valueOf(typeName, value); s.value == nil {
				panic(fmt.Sprintf("the type tag of %s does not fit a %s; the types are %q",
					field.Name, field.Type, slices.Sorted(maps.Keys(types))))
			}
			s.Flag, s.shorthand, _ = strings.Cut(field.Tag.Get("flag"), ",")
			s.addsToFile = field.Tag.Get("merge") == "add"
			all = append(all, s)
		}
	}
	return all
}

// Generated is what make generate takes from places that a program cannot read when it runs.
type Generated struct {
	// Help holds the comment on each setting's field, by flag.
	Help map[string]string `json:"help"`
	// ChartKeys holds the path of each of the chart's values, as in persistence.size.
	ChartKeys []string `json:"chartKeys"`
}

//go:embed generated.json
var generatedJSON []byte

var generated = sync.OnceValue(func() (g Generated) {
	if err := json.Unmarshal(generatedJSON, &g); err != nil {
		panic(err)
	}
	return g
})
