path "transit/encrypt/kubernetes" { capabilities = ["update"] }
path "transit/decrypt/kubernetes" { capabilities = ["update"] }
path "transit/hmac/kubernetes"    { capabilities = ["update"] }
path "auth/token/renew-self"      { capabilities = ["update"] }
