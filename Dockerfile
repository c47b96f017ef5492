# 'make image' builds the static binary, and passes its folder as the context.
FROM scratch
COPY gleaner /usr/local/bin/gleaner
ENV PATH=/usr/local/bin XDG_CACHE_HOME=/var/lib/gleaner
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/gleaner"]
CMD ["--help"]
