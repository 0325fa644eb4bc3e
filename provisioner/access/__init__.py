"""How a server is reached: logins, proxies and TLS. The driver shares it, so it imports nothing else of ours."""
