# Traefik asks Headgate about each request. Load this file with the file provider.
# Headgate's policy needs `decisions: true`. See docs/decision-api.md.
http:
  routers:
    app:
      rule: PathPrefix(`/`)
      middlewares: [headgate]
      service: app

  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000

  middlewares:
    headgate:
      chain:
        middlewares: [headgate-add-token, headgate-ask, headgate-drop-token]

    headgate-add-token:
      headers:
        customRequestHeaders:
          # The value of decisions.token, if the policy has one.
          X-Headgate-Token: '{{ env "HEADGATE_TOKEN" }}'

    headgate-ask:
      forwardAuth:
        address: http://127.0.0.1:8081/v1/auth
        trustForwardHeader: false

    headgate-drop-token:
      headers:
        customRequestHeaders:
          X-Headgate-Token: ""
