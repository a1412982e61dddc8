jobmanager.memory.process.size: 1024m
taskmanager.memory.process.size: 1280m
taskmanager.memory.managed.size: 64m
jobmanager.bind-host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
rest.bind-address: 127.0.0.1
heartbeat.interval: 2 s
