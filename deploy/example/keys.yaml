# Everyone knows these keys (example-basic-key, and so on), so never deploy them.
# Make your own with: headgate key --user NAME --plan PLAN >> keys.yaml
- hash: sha256:34333fe6d284eb7d51115cb9371a074f92eb0d123d493ea6bb238e7e651f7c10
  user: basic-customer
  plan: basic
- hash: sha256:6c9d7b3a6b02e9998d84009e355582681510aace553c705ec68b6538d99a4194
  user: premium-customer
  plan: premium
- hash: sha256:2eac7c5cde4cf84141b0562052ffa69a7f296a183fa614b683db50277205e439
  user: enterprise-customer
  plan: enterprise
