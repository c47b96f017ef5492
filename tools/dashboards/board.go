package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// The grid is 24 wide.
const (
	statWidth, statHeight   = 4, 4
	graphWidth, graphHeight = 12, 8
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// board builds the classic dashboard model, the only one that every Grafana loads from a file.
type board struct {
	*dashboard.DashboardBuilder
	panels uint32
}

func newBoard(uid, title, description string) *board {
	//nolint:staticcheck // the SDK deprecates the classic model; see board
	return &board{DashboardBuilder: dashboard.NewDashboardBuilder("gleaner / "+title).
		Uid(uid).Description(description).Tags([]string{"gleaner"}).
		Time("now-6h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("gleaner").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{"gleaner"}).IncludeVars(true).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(variable("job", "Release", "gleaner_build_info"))}
}

func variable(name, label, series string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(datasource).
		Query(dashboard.StringOrMap{String: new("label_values(" + series + ", " + name + ")")}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}

func (b *board) filter(name, label string) {
	all := dashboard.VariableOption{Text: dashboard.StringOrArrayOfString{String: new("All")}, Value: dashboard.StringOrArrayOfString{String: new("$__all")}}
	b.WithVariable(variable(name, label, `gleaner_objects{job=~"$job"}`).Multi(true).IncludeAll(true).AllValue(".*").Current(all))
}

func (b *board) nextID() uint32 {
	b.panels++
	return b.panels
}

func (b *board) row(title string) { b.WithRow(dashboard.NewRowBuilder(title).Id(b.nextID())) }

// about is what every panel must have.
type about struct{ title, unit, description string }

type query struct{ legend, expr string }

func instant(expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId("A").Datasource(datasource).Expr(expr).Instant()
}

// colours is the first colour below 1, and the second from 1 up.
type colours [2]string

var (
	neutral   = colours{"text", "text"}
	oneIsGood = colours{"red", "green"}
	oneIsBad  = colours{"green", "red"}
	oneIsOdd  = colours{"green", "orange"}
)

func (b *board) stat(a about, c colours, expr string) {
	steps := []dashboard.Threshold{{Color: c[0]}, {Color: c[1], Value: new(1.0)}}
	b.WithPanel(stat.NewPanelBuilder().Id(b.nextID()).Title(a.title).Unit(a.unit).Description(a.description).
		Datasource(datasource).Span(statWidth).Height(statHeight).GraphMode(common.BigValueGraphModeNone).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)).
		WithTarget(instant(expr)))
}

func (b *board) graph(a about, queries ...query) {
	var targets []cog.Builder[variants.Dataquery]
	for i, q := range queries {
		targets = append(targets, prometheus.NewDataqueryBuilder().RefId(string(rune('A'+i))).Datasource(datasource).Expr(q.expr).LegendFormat(q.legend).Range())
	}
	b.WithPanel(timeseries.NewPanelBuilder().Id(b.nextID()).Title(a.title).Unit(a.unit).Description(a.description).
		Datasource(datasource).Span(graphWidth).Height(graphHeight).Min(0).FillOpacity(10).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Targets(targets))
}

func (b *board) table(a about, column, expr string) {
	b.WithPanel(table.NewPanelBuilder().Id(b.nextID()).Title(a.title).Unit(a.unit).Description(a.description).
		Datasource(datasource).Span(graphWidth).Height(graphHeight).Decimals(0).
		WithTarget(instant(expr).Format(prometheus.PromQueryFormatTable)).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
			"excludeByName": map[string]bool{"Time": true},
			"renameByName":  map[string]string{"Value": column},
		}}).
		SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(column).Desc(true)}))
}

// paused is on both dashboards, since it explains much of what they show.
func (b *board) paused() {
	b.stat(about{"Paused", "bool_yes_no", "Whether the Lease is annotated gleaner/paused. Judging goes on, and nothing is deleted."}, oneIsOdd, `max(gleaner_paused{job=~"$job"})`)
}
