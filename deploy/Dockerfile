# UNTRIED: no container engine has built or run this file.
#
# An image of apps/parentchild. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t parentchild .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/parentchild ./apps/parentchild && mkdir /out/state

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/parentchild /parentchild
COPY --from=build --chown=65532:65532 /out/state /var/lib/weir
USER 65532:65532
VOLUME /var/lib/weir
EXPOSE 8080
ENTRYPOINT ["/parentchild", "--state-dir=/var/lib/weir"]
