# An official Redis or Valkey image, with the module and the program. It has to be one of those that are based on Debian.
ARG BASE=redis:8

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN make install DESTDIR=/installed

FROM $BASE
COPY --from=build /installed /
COPY scripts/docker-entry.sh /usr/local/bin/bloomline-entry
# Redis 8's image loads every module in this folder. The second command stops the build on a base that cannot run Bloomline.
RUN rm -f /usr/local/lib/redis/modules/redisbloom.so && bloomline --version
ENTRYPOINT ["bloomline-entry"]
