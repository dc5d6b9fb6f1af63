-- A small JSON POST, with the headers that a browser sends.
wrk.method = "POST"
wrk.body = '{"name":"Widget","quantity":3,"tags":["blue","small"]}'
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Accept"] = "application/json, text/plain, */*"
wrk.headers["Accept-Encoding"] = "gzip, deflate, br"
wrk.headers["Accept-Language"] = "en-GB,en;q=0.9"
wrk.headers["Cookie"] = "session=6f1c2a9d8b7e4f30a5c1; theme=dark"
wrk.headers["Origin"] = "https://app.example.com"
wrk.headers["Referer"] = "https://app.example.com/items"
wrk.headers["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
