{{- if .Values.prometheusRule.enabled -}}
{{- /* Each release's rules see its own workers alone. A ServiceMonitor names the job after the Service. */ -}}
{{- $workers := printf "job=%q, namespace=%q" (include "statecast.name" .) .Release.Namespace -}}
{{- $servers := printf "job=\"%s-serve\", namespace=%q" (include "statecast.name" .) .Release.Namespace -}}
{{- $file := .Files.Get "files/alerts.yaml" | replace "job=\"statecast-serve\"" $servers | replace "job=\"statecast\"" $workers | fromYaml -}}
{{- $unknown := .Values.prometheusRule.without -}}
{{- range $group := $file.groups -}}
  {{- $kept := list -}}
  {{- range $rule := $group.rules -}}
    {{- $unknown = without $unknown $rule.alert -}}
    {{- if not (has $rule.alert $.Values.prometheusRule.without) -}}
      {{- $_ := set $rule.annotations "runbook_url" (replace "docs/runbook.md" $.Values.prometheusRule.runbookUrl $rule.annotations.runbook_url) -}}
      {{- /* A pod that is not running is no target at all. Only the chart knows that there should be one. */ -}}
      {{- if and (eq $rule.alert "StatecastServeDown") (include "statecast.serves" $) -}}
        {{- $_ := set $rule "expr" (printf "%sor absent(up{%s})\n" $rule.expr $servers) -}}
      {{- end -}}
      {{- $kept = append $kept $rule -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set $group "rules" $kept -}}
{{- end -}}
{{- if $unknown -}}
{{- fail (printf "prometheusRule.without names %s, which is no alert: docs/runbook.md lists them" (first $unknown)) -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "statecast.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- toYaml $file | nindent 2 }}
{{- end }}
