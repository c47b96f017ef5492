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

// Panel sizes are in Grafana's grid units. A dashboard is 24 units wide.
const (
	statWidth, statHeight   = 4, 4
	graphWidth, graphHeight = 12, 8
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// board builds a dashboard in Grafana's classic model, the only model that every Grafana version can load from a file.
type board struct {
	*dashboard.DashboardBuilder
	panels uint32
}

func newBoard(uid, title, description string) *board {
	//nolint:staticcheck // the SDK deprecates the classic model; the comment on board says why it is used
	return &board{DashboardBuilder: dashboard.NewDashboardBuilder("gleaner / "+title).
		Uid(uid).Description(description).Tags([]string{"gleaner"}).
		Time("now-6h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("gleaner").Type(dashboard.DashboardLinkTypeDashboards).
			Tags([]string{"gleaner"}).IncludeVars(true).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(variable("job", "Release", "label_values(gleaner_build_info, job)"))}
}

func variable(name, label, query string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(datasource).
		Query(dashboard.StringOrMap{String: &query}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}

func (b *board) filter(variable *dashboard.QueryVariableBuilder) {
	all := dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{String: new("All")},
		Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	}
	b.WithVariable(variable.Multi(true).IncludeAll(true).AllValue(".*").Current(all))
}

func (b *board) nextID() uint32 {
	b.panels++
	return b.panels
}

func (b *board) row(title string) { b.WithRow(dashboard.NewRowBuilder(title).Id(b.nextID())) }

// panelInfo holds the fields that every panel must have.
type panelInfo struct{ title, unit, description string }

type query struct{ legend, expr string }

func instant(expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId("A").Datasource(datasource).Expr(expr).Instant()
}

// colours holds a stat panel's colour for values below 1, and its colour for values of 1 or more.
type colours [2]string

var (
	neutral      = colours{"text", "text"}
	oneIsGood    = colours{"red", "green"}
	oneIsBad     = colours{"green", "red"}
	oneIsWarning = colours{"green", "orange"}
)

func (b *board) stat(a panelInfo, c colours, expr string) {
	steps := []dashboard.Threshold{{Color: c[0]}, {Color: c[1], Value: new(1.0)}}
	b.WithPanel(stat.NewPanelBuilder().Id(b.nextID()).Title(a.title).Unit(a.unit).Description(a.description).
		Datasource(datasource).Span(statWidth).Height(statHeight).GraphMode(common.BigValueGraphModeNone).
		Orientation(common.VizOrientationAuto).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)).
		WithTarget(instant(expr)))
}

func (b *board) graph(a panelInfo, queries ...query) {
	var targets []cog.Builder[variants.Dataquery]
	for i, q := range queries {
		targets = append(targets, prometheus.NewDataqueryBuilder().RefId(string(rune('A'+i))).Datasource(datasource).
			Expr(q.expr).LegendFormat(q.legend).Range())
	}
	b.WithPanel(timeseries.NewPanelBuilder().Id(b.nextID()).Title(a.title).Unit(a.unit).Description(a.description).
		Datasource(datasource).Span(graphWidth).Height(graphHeight).Min(0).FillOpacity(10).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).
			Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).
			Sort(common.SortOrderDescending)).
		Targets(targets))
}

func (b *board) table(a panelInfo, column, expr string) {
	b.WithPanel(table.NewPanelBuilder().Id(b.nextID()).Title(a.title).Unit(a.unit).Description(a.description).
		Datasource(datasource).Span(graphWidth).Height(graphHeight).Decimals(0).
		WithTarget(instant(expr).Format(prometheus.PromQueryFormatTable)).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
			"excludeByName": map[string]bool{"Time": true},
			"renameByName":  map[string]string{"Value": column},
		}}).
		SortBy([]cog.Builder[common.TableSortByFieldState]{
			common.NewTableSortByFieldStateBuilder().DisplayName(column).Desc(true),
		}))
}

// paused adds the Paused panel. Both dashboards have it, because a pause explains much of what they show.
func (b *board) paused() {
	b.stat(panelInfo{"Paused", "bool_yes_no",
		"Whether the Lease is annotated gleaner/paused. While paused, gleaner still evaluates objects but deletes " +
			"nothing."},
		oneIsWarning, `max(gleaner_paused{job=~"$job"})`)
}
