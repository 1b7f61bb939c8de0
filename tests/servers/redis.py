"""A durable Redis that can be killed and started again."""

import redis

from tests.servers.waiting import wait_for
from tidegate.demo.servers import free_port, start_redis

PASSWORD = "redis-secret-7f3a"


class Redis:
    def __init__(self, folder, config=""):
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url)
        durable = 'save ""\nappendonly yes\nappendfsync always'
        self._config = f'dir "{folder}"\n{durable}\nrequirepass {PASSWORD}\n{config}'

    def start(self):
        self.process = start_redis(self.port, self._config)
        wait_for(lambda: not self.client.info("persistence")["loading"])
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
