{{- if and (include "statecast.serves" .) .Values.serve.ingress.host -}}
{{- $ingress := .Values.serve.ingress -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "statecast.serveMetadata" (list .) | nindent 2 }}
  annotations: {{- toYaml $ingress.annotations | nindent 4 }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecretName }}
  tls:
    - {hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "statecast.name" . }}-serve, port: {name: http}}
{{- end }}
