# An example policy. `headgate serve` runs it when it is given no file and no upstream.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:3000
store: memory

identity:
  apiKeys:
    file: keys.yaml

rules:
  - name: health
    match: GET /health
    exempt: true

  # Each user gets their plan's allowance. Anyone else gets the free one, by address.
  - name: api
    match: /api/*
    by: user
    plans:
      free: 100/hour
      basic: 1000/hour
      premium: 10000/hour
      enterprise: 100000/hour
    defaultPlan: free

  # Stricter: guessing passwords must be slow.
  - name: login
    match: POST /login
    limits: 5/15m

  # Cheap to serve, so it is generous, and takes nothing from a plan.
  - name: catalog
    match: GET /catalog/*
    limits: 1000/min
